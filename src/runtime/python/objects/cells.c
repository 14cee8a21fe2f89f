/* IPython compiles a cell under the name of a file that it never writes, and tells linecache. */
#include "runtime/python/objects/reader.h"

#include <stdio.h>

#define INPUT_PREFIX "<ipython-input-"
#define KERNEL_FOLDER "/ipykernel_"
/* An entry of linecache.cache is (size, mtime, lines, path). */
#define ENTRY_LINES 2

/* "<ipython-input-3-9f2c7e0a41b5>" in a terminal, and "/tmp/ipykernel_41/2960123.py" in Jupyter. */
bool python_is_cell(const char *path)
{
	const char *folder = strstr(path, KERNEL_FOLDER);
	int end = 0;

	if (!folder)
		return g_str_has_prefix(path, INPUT_PREFIX);
	sscanf(folder, KERNEL_FOLDER "%*[0-9]/%*[0-9].py%n", &end);
	return end && !folder[end];
}

static u64 find_by_path(const struct python_reader *reader, u64 owner, const char *attribute,
			const char *path)
{
	struct python_dict dict =
		python_open_dict(reader, python_attribute(reader, owner, attribute, NULL));

	return python_dict_find(reader, &dict, path, NULL);
}

static char *read_text(const struct python_reader *reader, const char *path, size_t bytes_max)
{
	u64 entry = find_by_path(reader, python_module(reader, "linecache", NULL), "cache", path);
	struct python_sequence lines = python_open_sequence(
		reader,
		python_sequence_item(reader, python_open_sequence(reader, entry), ENTRY_LINES));
	g_autoptr(GString) text = g_string_new(NULL);

	for (u64 index = 0; index < lines.count; index++) {
		g_autofree char *line = python_read_str(
			reader, python_sequence_item(reader, lines, index), bytes_max - text->len);

		if (!line)
			return NULL;
		/* Each is one line, however it ends, and adds at least a byte, which bounds the
		 * loop. */
		g_string_append_len(text, line, (gssize)strcspn(line, "\n"));
		if (g_string_append_c(text, '\n')->len > bytes_max)
			return NULL;
	}
	return text->len ? g_string_free(g_steal_pointer(&text), false) : NULL;
}

/* The execution count that IPython's own tracebacks give the cell, from version 8; or 0. */
static s64 read_number(const struct python_reader *reader, const char *path)
{
	if (g_str_has_prefix(path, INPUT_PREFIX))
		return g_ascii_strtoll(path + strlen(INPUT_PREFIX), NULL, 10);

	u64 module = python_module(reader, "IPython.core.interactiveshell", NULL);
	u64 class = python_attribute(reader, module, "InteractiveShell", NULL);
	u64 shell = python_attribute(reader, class, "_instance", NULL);
	u64 compiler = python_attribute(reader, shell, "compile", NULL);
	s64 number;

	return python_read_int(reader, find_by_path(reader, compiler, "_filename_map", path),
			       &number)
		       ? number
		       : 0;
}

struct notebook_cell python_read_cell(const struct live_runtime *live, const char *path,
				      size_t bytes_max)
{
	struct python_reader reader = python_reader_of(live);
	char *text = read_text(&reader, path, bytes_max);
	s64 number = text ? read_number(&reader, path) : 0;

	return (struct notebook_cell){ text, number > 0 ? g_strdup_printf("Cell In[%lld]", number)
							: NULL };
}
