#include "recording/transform/matching.h"

#include <string.h>

#include "recording/text/label.h"

enum {
	BEFORE,
	AFTER,
	BOTH
};

/* The functions that share a name and a base name of their file. */
struct name_group {
	const char *files[BOTH]; /* one of their files on each side */
	bool has_several;
	enum frame_kind kind;
	const struct language *language;
};

static const char *script_file(const struct frame *frame)
{
	return frame_is_script(frame) ? frame->file : NULL;
}

/* "[libz.so.1+0x4a10]" moves with every build, and becomes "[libz.so.1]". */
static char *stable_name(const struct frame *frame)
{
	const char *module = g_str_has_prefix(frame->name, "0x") ? strstr(frame->name, " (") : NULL;

	/* py-spy's "0x7fc07004524a (libc.so.6)". */
	if (module && g_str_has_suffix(module, ")"))
		return g_strdup_printf("[%.*s]", (int)strlen(module) - 3, module + 2);
	return frame_is_script(frame) ? g_strdup(frame->name) : label_without_address(frame->name);
}

static struct name_group *group_of(GHashTable *groups, const struct frame *frame)
{
	g_autofree char *name = stable_name(frame);
	const char *file = script_file(frame), *slash = file ? strrchr(file, '/') : NULL;
	g_autofree char *key = g_strjoin("\n", name, slash ? slash + 1 : file, NULL);
	struct name_group *group = g_hash_table_lookup(groups, key);

	if (!group) {
		group = g_new0(struct name_group, 1);
		g_hash_table_insert(groups, g_steal_pointer(&key), group);
	}
	return group;
}

static void group_frames(GHashTable *groups, const struct recording *recording, int side)
{
	for (uint32_t id = 0; id < recording->frames->len; id++) {
		const struct frame *frame = recording_frame(recording, id);
		struct name_group *group = group_of(groups, frame);
		const char *file = script_file(frame);

		group->has_several |= group->files[side] && group->files[side] != file;
		group->files[side] = file;
		/* Folded stacks may not say that a frame is the kernel's. */
		if (frame->kind != FRAME_NATIVE) {
			group->kind = frame->kind;
			group->language = frame->language;
		}
	}
}

/* Whose code a frame is follows from its paths, which it has just lost. */
static void restore_origin(struct frame *frame, const struct frame *known)
{
	frame->plain_name = known->plain_name;
	frame->is_hidden = known->is_hidden;
	/* Unless the other file knew better what kind of frame it is. */
	if (frame->kind != known->kind)
		return;
	frame->package = known->package;
	frame->origin = known->origin;
	frame->role = known->role;
	frame->is_own = known->is_own;
}

static void revise_frames(GHashTable *groups, struct recording *recording)
{
	for (uint32_t id = 0; id < recording->frames->len; id++) {
		const struct frame *old = recording_frame(recording, id);
		const struct name_group *group = group_of(groups, old);
		g_autofree char *name = stable_name(old);
		struct frame frame = { .name = name,
				       .file = script_file(old),
				       .language = group->language,
				       .inlined_in = old->inlined_in,
				       .kind = group->kind,
				       .flags = old->flags };

		if (!group->has_several && group->files[AFTER])
			frame.file = group->files[AFTER];

		struct frame known = *old;

		recording_revise_frame(recording, id, &frame);
		restore_origin(recording->frames->pdata[id], &known);
	}
}

void matching_unify(struct recording *before, struct recording *after)
{
	g_autoptr(GHashTable) groups =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	group_frames(groups, before, BEFORE);
	group_frames(groups, after, AFTER);
	revise_frames(groups, before);
	revise_frames(groups, after);
}
