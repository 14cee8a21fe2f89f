#include "symbolize/late_names.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file/handle.h"
#include "base/file/safe_path.h"
#include "elf/source_map.h"
#include "elf/symbols.h"

struct late_names {
	struct recording *recording;
	bool source_lines;
	struct sources *sources;
	const char *directory;
	GHashTable *by_file; /* struct code_file -> a table of frame id -> address */
	bool downloads;
};

static GHashTable *new_file_table(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
}

struct late_names *late_names_new(struct recording *recording, bool source_lines,
				  struct sources *sources, const char *directory)
{
	struct late_names late = { recording, source_lines, sources, directory,
				   .downloads = debug_file_has_servers() };

	if (!late.downloads && !source_lines)
		return NULL;
	late.by_file = new_file_table();
	return g_memdup2(&late, sizeof(late));
}

void late_names_free(struct late_names *late)
{
	if (!late)
		return;
	g_hash_table_unref(late->by_file);
	g_free(late);
}

void late_names_note(struct late_names *late, struct code_file *file, uint32_t frame, u64 address)
{
	GHashTable *frames = g_hash_table_lookup(late->by_file, file);

	if (!frames) {
		frames = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(late->by_file, file, frames);
		file->kept = true;
	}
	g_hash_table_insert(frames, GUINT_TO_POINTER(frame), GSIZE_TO_POINTER(address));
}

/* Whether only root can change the folders that debuginfod's cache may be in. */
static bool cache_is_roots(void)
{
	static const char *const variables[] = { "DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME",
						 "HOME" };
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	bool is_roots = root >= 0;

	for (size_t index = 0; is_roots && index < G_N_ELEMENTS(variables); index++) {
		g_autofree char *path = g_strdup(g_getenv(variables[index]));

		/* The part of it that exists. */
		while (path && strrchr(path, '/') &&
		       faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW))
			*strrchr(path, '/') = '\0';
		is_roots = !path || safe_path_is_private(root, *path ? path : "/", 0, false);
	}
	return is_roots;
}

/* The library writes and cleans its cache by path. With sudo -E, that is in the user's home. */
static struct binary *download_safely(const struct binary *binary, GError **error)
{
	struct user *user = cache_is_roots() ? NULL : user_from_sudo();
	struct binary *debug = NULL;
	struct user_scope scope;

	if (user_enter(user, &scope))
		debug = debug_file_download(binary, error);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
			    "debuginfod's cache is not root's, so some names are missing\n"
			    "Point DEBUGINFOD_CACHE_PATH and HOME at folders of root's.");
	user_leave(&scope);
	user_free(user);
	return debug;
}

void late_names_compact(struct late_names *late, const struct compaction *compaction)
{
	g_autoptr(GHashTable) by_file = late->by_file;
	GHashTableIter files, iterator;
	void *file, *frames, *id, *address;

	late->by_file = new_file_table();
	g_hash_table_iter_init(&files, by_file);
	while (g_hash_table_iter_next(&files, &file, &frames)) {
		((struct code_file *)file)->kept = false;
		g_hash_table_iter_init(&iterator, frames);
		while (g_hash_table_iter_next(&iterator, &id, &address)) {
			uint32_t frame = compaction_frame(compaction, GPOINTER_TO_UINT(id));

			if (frame != COMPACTION_GONE)
				late_names_note(late, file, frame, GPOINTER_TO_SIZE(address));
		}
	}
}

static void download(struct late_names *late, struct code_file *file)
{
	g_autoptr(GError) error = NULL;

	if (!late->downloads || code_has_debug_info(file->code, late->source_lines))
		return;

	struct binary *debug = download_safely(file->binary, &error);

	if (debug)
		code_add_debug_file(file->code, debug);
	/* One time-out is enough. */
	if (error) {
		g_message("%s", error->message);
		late->downloads = false;
	}
}

static void set_source(const struct late_names *late, pid_t pid, struct frame *frame,
		       const struct source_place *place)
{
	bool has_directory = place->path && place->directory && place->directory[0] == '/';
	g_autofree char *path = has_directory && place->path[0] != '/'
					? g_canonicalize_filename(place->path, place->directory)
					: NULL;

	frame->path = recording_transient_string(late->recording, path ?: place->path);
	frame->file = place->path;
	frame->line = MAX(place->line, 0);
	if (place->path && late->directory && g_str_has_prefix(place->path, late->directory))
		frame->file += strlen(late->directory);
	sources_want(late->sources, pid, path ?: place->path);
}

static void revise(struct late_names *late, struct code_file *file, struct source_map *source,
		   uint32_t id, u64 address)
{
	struct frame frame = *recording_frame(late->recording, id);
	const struct symbol *symbol = frame.address ? code_symbol(file->code, address)
						    : code_sole_symbol(file->code, address);
	g_autoptr(GArray) places = source ? source_map_find(source, address) : NULL;
	g_autofree char *name = symbol ? symbols_display_name(symbol->name) : NULL;

	frame.name = name ?: frame.name;
	for (guint index = 0; places && index < places->len; index++) {
		const struct source_place *place =
			&g_array_index(places, struct source_place, index);

		if (index) {
			frame.inlined_in = recording_add_frame(late->recording, &frame) + 1;
			frame.builtin_name = NULL;
			g_free(name);
			frame.name = name =
				symbols_display_name(place->function ?: FRAME_NAME_UNKNOWN);
		}
		set_source(late, file->pid, &frame, place);
	}
	recording_revise_frame(late->recording, id, &frame);
}

static void finish_file(void *file_pointer, void *frames, void *late_pointer)
{
	struct late_names *late = late_pointer;
	struct code_file *file = file_pointer;
	struct source_map *source = NULL;
	GHashTableIter iterator;
	void *id, *address;

	if (!binary_is_intact(file->binary))
		return;
	download(late, file);
	if (late->source_lines)
		source = source_map_open(code_debug_binary(file->code), file->mapping.path,
					 code_files_open_related, file);
	g_hash_table_iter_init(&iterator, frames);
	while (g_hash_table_iter_next(&iterator, &id, &address))
		revise(late, file, source, GPOINTER_TO_UINT(id), GPOINTER_TO_SIZE(address));
	source_map_free(source);
}

void late_names_finish(struct late_names *late)
{
	g_hash_table_foreach(late->by_file, finish_file, late);
}
