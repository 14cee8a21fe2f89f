#include "process/probe_site.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/platform.h"
#include "base/file/handle.h"
#include "base/file/mapping.h"
#include "base/procfs.h"
#include "elf/usdt_notes.h"

#define DELETED " (deleted)"

struct search {
	const struct event *event;
	struct probe_site *site;
	pid_t pid;
	const char *real_path; /* what the event's path leads to for that process; may be NULL */
	bool saw_file, saw_ifunc;
};

/* "c", "libc" and "libc.so.6" all name libc.so.6. */
static bool is_named(const char *mapped, const char *wanted)
{
	g_autofree char *path = g_strndup(
		mapped, strlen(mapped) - (g_str_has_suffix(mapped, DELETED) ? strlen(DELETED) : 0));
	g_autofree char *base = g_path_get_basename(path);

	if (strchr(wanted, '/'))
		return g_str_equal(path, wanted);
	for (const char *name = base; name;
	     name = name == base && g_str_has_prefix(base, "lib") ? base + 3 : NULL)
		if (g_str_has_prefix(name, wanted) && strchr(".-", name[strlen(wanted)]))
			return true;
	return false;
}

static bool has_usdt_probe(const struct binary *binary, const struct event *event)
{
	g_autoptr(GArray) probes = usdt_notes_list(binary);

	return usdt_notes_have(probes, event->provider, event->name);
}

/* Of several versions of a symbol, programs are linked with the one that is not hidden. */
static bool find_function(struct search *search, const struct binary *binary, u32 type)
{
	struct symbol_table table = binary_symbol_table(binary, type);
	GElf_Shdr header;
	Elf_Scn *section =
		type == SHT_DYNSYM ? binary_section(binary, ".gnu.version", &header) : NULL;
	Elf_Data *versions = section ? elf_getdata(section, NULL) : NULL;

	for (size_t index = 0; index < table.count; index++) {
		const Elf64_Sym *symbol = &table.entries[index];
		GElf_Versym version = 0;

		if (!symbol->st_shndx ||
		    !g_str_equal(symbol_table_name(&table, index), search->event->name) ||
		    (versions && gelf_getversym(versions, (int)index, &version) &&
		     version & 0x8000))
			continue;
		search->saw_ifunc |= ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
			return binary_file_offset(binary, symbol->st_value,
						  (u64 *)&search->site->offset);
	}
	return false;
}

static bool has_site(struct search *search, const struct binary *binary)
{
	if (search->event->kind == EVENT_USDT)
		return has_usdt_probe(binary, search->event);
	return find_function(search, binary, SHT_DYNSYM) ||
	       find_function(search, binary, SHT_SYMTAB);
}

/* Takes `fd`, which may be -1. */
static void try_file(struct search *search, int fd)
{
	struct binary *binary = fd >= 0 && search->site->fd < 0 ? binary_open(fd) : NULL;

	search->saw_file |= binary != NULL;
	if (binary && has_site(search, binary))
		search->site->fd = fd;
	else if (fd >= 0)
		close(fd);
	binary_free(binary);
}

static bool is_wanted(const struct search *search, const struct mapping *mapping)
{
	return mapping->inode && search->site->fd < 0 &&
	       (!search->event->file || is_named(mapping->path, search->event->file) ||
		(search->real_path && is_named(mapping->path, search->real_path)));
}

static void try_mapping(const struct mapping *mapping, void *pointer)
{
	struct search *search = pointer;

	if (is_wanted(search, mapping))
		try_file(search, mapping_open(search->pid, mapping));
}

static bool has_path(const struct event *event)
{
	return event->file && strchr(event->file, '/');
}

/* A handle for the event's path in a process's own root, or -1. */
static int find_in_root(const struct event *event, pid_t pid)
{
	return event->file && event->file[0] == '/' ? handle_in_root_of(pid, event->file) : -1;
}

/* The paths in /proc/PID/maps have no symbolic links. */
static char *follow_links(const struct event *event, pid_t pid)
{
	int handle = find_in_root(event, pid);

	if (handle < 0)
		return NULL;

	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
	g_autofree char *path = g_file_read_link(link, NULL), *root = procfs_root(pid);

	close(handle);
	return path ? g_strdup(procfs_strip_root(root, path)) : NULL;
}

static void try_mappings(struct search *search, pid_t pid)
{
	g_autofree char *real_path = follow_links(search->event, pid);

	search->pid = pid;
	search->real_path = real_path;
	mapping_list(pid, try_mapping, search);
	search->real_path = NULL;
}

/*
 * Searches LD_LIBRARY_PATH, the ../lib that the program's RUNPATH usually names, and the system's
 * folders.
 */
static void try_libraries(struct search *search, const char *program, const char *name)
{
	g_autofree char *bin = g_path_get_dirname(program),
			*own = g_build_filename(bin, "..", "lib", NULL);
	g_autofree char *path =
		g_strjoin(":", g_getenv("LD_LIBRARY_PATH") ?: "",
			  g_str_equal(bin, "/usr/bin") ? "" : own, PLATFORM_LIBRARY_PATH, NULL);
	g_auto(GStrv) folders = g_strsplit(path, ":", -1);

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *pattern =
			g_build_filename(**folder ? *folder : "/dev/null", "*.so*", NULL);
		glob_t found;

		glob(pattern, 0, NULL, &found);
		for (size_t at = 0; at < found.gl_pathc; at++)
			if (is_named(found.gl_pathv[at], name))
				try_file(search, handle_open_regular(found.gl_pathv[at]));
		globfree(&found);
	}
}

static void try_program(struct search *search, const char *path)
{
	g_autofree char *real = realpath(path, NULL);
	const char *program = real ?: path, *file = search->event->file;
	int fd = handle_open_regular(program);
	struct binary *binary = fd >= 0 && !file ? binary_open(fd) : NULL;
	g_autoptr(GPtrArray) needed = binary ? binary_needed(binary) : g_ptr_array_new();

	if (!file || is_named(program, file) || is_named(path, file))
		try_file(search, dup(fd));
	if (file)
		try_libraries(search, program, file);
	for (guint index = 0; index < needed->len; index++)
		try_libraries(search, program, needed->pdata[index]);
	binary_free(binary);
	if (fd >= 0)
		close(fd);
}

bool probe_site_find_mapped(struct probe_site *site, const struct event *event, pid_t pid)
{
	site->fd = -1;
	try_mappings(&(struct search){ event, site }, pid);
	return site->fd >= 0;
}

bool probe_site_find_in_image(struct probe_site *site, const struct event *event,
			      const struct image *image)
{
	g_autofree char *real_path = follow_links(event, image->pid);
	struct search search = { event, site, image->pid, real_path };
	const GArray *regions = image->space.regions;

	site->fd = -1;
	for (guint index = 0; index < regions->len; index++) {
		const struct code_file *file = g_array_index(regions, struct region, index).file;

		if (file && file->binary && is_wanted(&search, &file->mapping) &&
		    has_site(&search, file->binary))
			site->fd = mapping_open(image->pid, &file->mapping);
	}
	return site->fd >= 0;
}

bool probe_site_find(struct probe_site *site, const struct event *event,
		     const struct target *target, GError **error)
{
	struct search search = { event, site };

	site->fd = -1;
	for (guint index = 0; !target->awaits_exec && index < target->pids->len; index++)
		try_mappings(&search, g_array_index(target->pids, pid_t, index));
	/* A library that is yet to be loaded. */
	for (guint index = 0; !target->awaits_exec && index < target->pids->len; index++)
		try_file(&search,
			 handle_reopen_regular(
				 find_in_root(event, g_array_index(target->pids, pid_t, index)),
				 &(struct stat){ 0 }));
	/* The path is tried in our own root only if the target has no file there. */
	if (has_path(event) && !search.saw_file)
		try_file(&search, handle_open_regular(event->file));
	else if (!has_path(event) && target->program)
		try_program(&search, target->program);
	if (site->fd >= 0)
		return true;
	g_set_error(
		error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "cannot find %s: %s", event->text,
		!search.saw_file   ? "the target has no such file\nGive the file by its path."
		: search.saw_ifunc ? "that symbol only chooses among several functions\nName the "
				     "one that is chosen."
		: event->kind == EVENT_FUNCTION
			? "the file has no such function\n'nm -D FILE' lists those that it exports."
			: "there is no such probe\n'transect probes FILE' lists a file's. Give the "
			  "file "
			  "if it is loaded later: usdt:FILE:PROVIDER:NAME.");
	return false;
}
