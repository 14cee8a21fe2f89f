#include "process/code_files.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "abi/platform.h"
#include "base/file/handle.h"
#include "elf/debug_file.h"
#include "elf/table_names/table_names.h"
#include "runtime/unread.h"

#define VDSO_PATH "[vdso]"

struct code_files {
	GPtrArray *all;
	GHashTable *by_key; /* the latest for each device and inode */
	GHashTable *refusals; /* a file's name -> the message; outlives the file */
	u32 last_id;
	bool has_warned_of_limit;
};

static void free_file(void *pointer)
{
	struct code_file *file = pointer;

	g_hash_table_unref(file->frames);
	g_free(file->runtime);
	table_names_free(file->builtins);
	code_free(file->code);
	binary_free(file->binary);
	g_free(file->name);
	g_free(file->key);
	g_free(file->build_id);
	g_free((char *)file->mapping.path);
	g_free(file);
}

struct code_files *code_files_new(void)
{
	struct code_files *files = g_new0(struct code_files, 1);

	files->all = g_ptr_array_new_with_free_func(free_file);
	files->by_key = g_hash_table_new(g_str_hash, g_str_equal);
	files->refusals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	return files;
}

void code_files_free(struct code_files *files)
{
	if (!files)
		return;
	g_hash_table_unref(files->by_key);
	g_hash_table_unref(files->refusals);
	g_ptr_array_unref(files->all);
	g_free(files);
}

static char *file_name(const struct binary *binary, const char *path)
{
	const char *soname = binary ? binary_soname(binary) : NULL;
	char *name = g_path_get_basename(soname ?: path);

	if (g_str_has_suffix(name, " (deleted)"))
		*strrchr(name, ' ') = '\0';
	return name;
}

const struct table_names *code_files_builtins(struct code_file *file)
{
	if (file->binary && !file->has_read_builtins)
		file->builtins = runtime_read_builtins(file->binary, file->mapping.path);
	file->has_read_builtins = true;
	return file->builtins;
}

int code_files_open_related(const char *path, void *pointer)
{
	const struct code_file *file = pointer;

	return mapping_open_related(file->pid, &file->mapping, path);
}

static struct binary *find_debug_file(void *pointer)
{
	const struct code_file *file = pointer;

	return debug_file_find(file->binary, file->mapping.path, code_files_open_related, pointer);
}

/* glibc describes struct pthread for libthread_db: each field's bits, count and offset. */
static u32 start_routine_offset(const struct binary *binary, const char *name)
{
	struct symbol symbol;
	u32 field[3];

	if ((!g_str_equal(name, "libc.so.6") && !g_str_equal(name, "libpthread.so.0")) ||
	    (!binary_find_symbol(binary, SHT_DYNSYM, "_thread_db_pthread_start_routine", &symbol) &&
	     !binary_find_symbol(binary, SHT_SYMTAB, "_thread_db_pthread_start_routine",
				 &symbol)) ||
	    !binary_read(binary, field, sizeof(field), symbol.address))
		return 0;
	return field[2];
}

/* Takes `binary`, which may be NULL. */
static struct code_file *add_file(struct code_files *files, const char *key, struct binary *binary,
				  const char *path)
{
	struct code_file *file = g_new0(struct code_file, 1);
	g_autoptr(GError) refusal = NULL;

	file->key = g_strdup(key);
	file->name = file_name(binary, path);
	file->frames = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (binary) {
		file->id = ++files->last_id;
		file->binary = binary;
		file->build_id = debug_file_build_id(binary);
		file->is_program = binary_is_program(binary);
		file->start_routine = start_routine_offset(binary, file->name);
		file->code = code_new(binary, find_debug_file, file);
		file->runtime = runtime_recognise(binary, &refusal);
		file->is_unread_runtime =
			refusal || (file->is_program && unread_runtime_in(binary));
	}
	if (refusal) {
		g_message("%s: %s", file->name, refusal->message);
		g_hash_table_replace(files->refusals, g_strdup(file->name),
				     g_strdup(refusal->message));
	}
	g_ptr_array_add(files->all, file);
	g_hash_table_replace(files->by_key, file->key, file);
	return file;
}

static struct code_file *find_file(struct code_files *files, pid_t pid,
				   const struct mapping *mapping)
{
	g_autofree char *key =
		g_strdup_printf("%jx:%" PRIx64, (uintmax_t)mapping->device, mapping->inode);
	struct code_file *file = g_hash_table_lookup(files->by_key, key);
	int fd = mapping_open(pid, mapping);
	struct stat status = { 0 };

	if (fd < 0 && errno == EMFILE && !file && !files->has_warned_of_limit) {
		g_message(
			"too many open files: some of the target's files are unread, so names and "
			"events may be missing\n" HANDLE_LIMIT_REMEDY);
		files->has_warned_of_limit = true;
	}
	/* While we have a file mapped, its inode number cannot pass to another. */
	if (fd < 0)
		return file ?: add_file(files, key, NULL, mapping->path);
	fstat(fd, &status);
	if (!file || !binary_same_contents(&file->status, &status)) {
		file = add_file(files, key, binary_open(fd), mapping->path);
		file->status = status;
	}
	close(fd);
	return file;
}

struct region code_files_region(struct code_files *files, pid_t pid, const struct mapping *mapping)
{
	struct region region = { .start = mapping->start, .end = mapping->end };
	u64 address = mapping->offset;
	struct code_file *file = NULL;

	if (mapping->inode) {
		file = find_file(files, pid, mapping);
	} else if (g_str_equal(mapping->path, VDSO_PATH) &&
		   mapping->start >= PLATFORM_VDSO_MIN_ADDRESS) {
		file = g_hash_table_lookup(files->by_key, VDSO_PATH)
			       ?: add_file(files, VDSO_PATH, binary_open_vdso(), "vdso");
		address = 0;
	}
	if (!file || (!file->binary && mapping_is_memory(mapping->path)))
		return region;
	/* An executable mapping outside the file's code segments holds generated code. */
	if (file->binary &&
	    !binary_code_address(file->binary, address, region.end - region.start, &address))
		return region;
	g_free((char *)file->mapping.path);
	file->mapping = *mapping;
	file->mapping.path = g_strdup(mapping->path);
	file->mapping_address = address;
	file->pid = pid;
	file->in_use = true;
	region.file = file;
	region.bias = region.start - address;
	return region;
}

const char *code_files_refusal(const struct code_files *files, const char *name)
{
	return g_hash_table_lookup(files->refusals, name);
}

void code_files_sweep(struct code_files *files)
{
	for (guint index = files->all->len; index--;) {
		struct code_file *file = files->all->pdata[index];

		if (file->in_use || file->kept) {
			file->in_use = false;
			continue;
		}
		if (g_hash_table_lookup(files->by_key, file->key) == file)
			g_hash_table_remove(files->by_key, file->key);
		g_ptr_array_remove_index_fast(files->all, index);
	}
}
