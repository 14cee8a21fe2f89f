#include "cli/diagnosis/environment.h"

#include <string.h>

#include "base/process_memory.h"
#include "base/procfs.h"

#define VARIABLES_MAX 4096
/* Enough for a setting, which is all that is read from memory. */
#define VALUE_MAX_BYTES 64

char *environment_at_exec(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/environ", procfs_live_thread(pid));
	g_autofree char *prefix = g_strconcat(name, "=", NULL);
	g_autofree char *text = NULL;
	size_t size = 0;

	g_file_get_contents(path, &text, &size, NULL);
	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		if (g_str_has_prefix(text + at, prefix))
			return g_strdup(text + at + strlen(prefix));
	return NULL;
}

/* The C library defines it, but a program that uses it has the live copy. */
static u64 find_environ(const GArray *files)
{
	u64 address = 0;

	for (guint index = 0; index < files->len; index++) {
		const struct loaded_binary *file =
			&g_array_index(files, struct loaded_binary, index);
		const char *soname = binary_soname(file->binary);
		struct symbol symbol;

		if ((!soname || (!address && g_str_has_prefix(soname, "libc."))) &&
		    binary_find_symbol(file->binary, SHT_DYNSYM, "__environ", &symbol))
			address = file->bias + symbol.address;
	}
	return address;
}

/* Byte by byte, since the string may end just before an unmapped page. */
static char *read_value(pid_t tid, u64 address)
{
	char value[VALUE_MAX_BYTES + 1] = "";

	for (size_t at = 0; at < VALUE_MAX_BYTES; at++)
		if (!memory_read(tid, &value[at], 1, address + at) || !value[at])
			break;
	return g_strdup(value);
}

static char *read_from_memory(pid_t tid, u64 environ_address, const char *name)
{
	g_autofree char *prefix = g_strconcat(name, "=", NULL);
	size_t length = strlen(prefix);
	g_autofree char *start = g_malloc(length);
	u64 list, entry;

	if (!environ_address || !memory_read(tid, &list, sizeof(list), environ_address))
		return NULL;
	for (size_t index = 0; index < VARIABLES_MAX; index++) {
		if (!memory_read(tid, &entry, sizeof(entry), list + index * sizeof(entry)) ||
		    !entry)
			break;
		if (memory_read(tid, start, length, entry) && memcmp(start, prefix, length) == 0)
			return read_value(tid, entry + length);
	}
	return NULL;
}

char *environment_find(pid_t pid, const GArray *files, const char *name)
{
	return environment_at_exec(pid, name)
		       ?: read_from_memory(procfs_live_thread(pid), find_environ(files), name);
}
