#include "recording/transform/matching.h"

#include <string.h>

enum {
	BEFORE,
	AFTER,
	BOTH
};

/* The functions that share a name and a base name of their file. */
struct family {
	const char *files[BOTH]; /* one of them on each side */
	bool has_several;
	enum frame_kind kind;
	const struct language *language;
};

static const char *file_that_counts(const struct frame *frame)
{
	return frame_is_script(frame) ? frame->file : NULL;
}

/* "[libz.so.1+0x4a10]" moves with every build, and becomes "[libz.so.1]". */
static char *lasting_name(const struct frame *frame)
{
	const char *module = g_str_has_prefix(frame->name, "0x") ? strstr(frame->name, " (") : NULL;

	/* py-spy's "0x7fc07004524a (libc.so.6)". */
	if (module && g_str_has_suffix(module, ")"))
		return g_strdup_printf("[%.*s]", (int)strlen(module) - 3, module + 2);

	const char *offset = frame->name[0] == '[' ? g_strrstr(frame->name, "+0x") : NULL;

	if (!offset || frame_is_script(frame) || !g_str_has_suffix(offset, "]"))
		return g_strdup(frame->name);
	return g_strdup_printf("%.*s]", (int)(offset - frame->name), frame->name);
}

static struct family *family_of(GHashTable *families, const struct frame *frame)
{
	g_autofree char *name = lasting_name(frame);
	const char *file = file_that_counts(frame), *slash = file ? strrchr(file, '/') : NULL;
	g_autofree char *key = g_strjoin("\n", name, slash ? slash + 1 : file, NULL);
	struct family *family = g_hash_table_lookup(families, key);

	if (!family) {
		family = g_new0(struct family, 1);
		g_hash_table_insert(families, g_steal_pointer(&key), family);
	}
	return family;
}

static void note_frames(GHashTable *families, const struct recording *recording, int side)
{
	for (uint32_t id = 0; id < recording->frames->len; id++) {
		const struct frame *frame = recording_frame(recording, id);
		struct family *family = family_of(families, frame);
		const char *file = file_that_counts(frame);

		family->has_several |= family->files[side] && family->files[side] != file;
		family->files[side] = file;
		/* Folded stacks may not say that a frame is the kernel's. */
		if (frame->kind != FRAME_NATIVE) {
			family->kind = frame->kind;
			family->language = frame->language;
		}
	}
}

static void revise_frames(GHashTable *families, struct recording *recording)
{
	for (uint32_t id = 0; id < recording->frames->len; id++) {
		const struct frame *old = recording_frame(recording, id);
		const struct family *family = family_of(families, old);
		g_autofree char *name = lasting_name(old);
		struct frame frame = { .name = name,
				       .file = file_that_counts(old),
				       .language = family->language,
				       .inlined_in = old->inlined_in,
				       .kind = family->kind,
				       .flags = old->flags };

		if (!family->has_several && family->files[AFTER])
			frame.file = family->files[AFTER];
		recording_revise_frame(recording, id, &frame);
	}
}

void matching_unify(struct recording *before, struct recording *after)
{
	g_autoptr(GHashTable) families =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	note_frames(families, before, BEFORE);
	note_frames(families, after, AFTER);
	revise_frames(families, before);
	revise_frames(families, after);
}
