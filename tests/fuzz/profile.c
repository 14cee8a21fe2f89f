/* What `transect report` reads, and then renders. An input is a mode, a rendering and a file. */
#include "fuzz.h"

#include "format/import.h"
#include "recording/heap.h"
#include "recording/store/schema.h"
#include "recording/store/store.h"
#include "recording/transform/filter.h"

enum mode {
	MODE_ROWS = 1 << 0,
	MODE_THREADS = 1 << 1,
	MODE_VALUE = 1 << 2,
	MODE_RANGE = 1 << 3,
};

/*
 * Nothing is NULL, digits are a number, ^N is the largest number of N bits, and the rest is text.
 */
static void bind_cell(sqlite3_stmt *statement, int column, const char *cell)
{
	char *end;
	u64 number = g_ascii_strtoull(cell + (*cell == '^'), &end, 10);

	if (*end)
		sqlite3_bind_text(statement, column, cell, -1, SQLITE_STATIC);
	else if (*cell)
		sqlite3_bind_int64(statement, column,
				   (s64)(*cell == '^' ? ~0ULL >> (-number & 63) : number));
}

static void insert_row(sqlite3 *database, const char *line)
{
	g_auto(GStrv) cells = g_strsplit(line, "|", -1);
	sqlite3_stmt *statement = NULL;
	int count = (int)g_strv_length(cells);

	if (count < 2 || cells[0][strspn(cells[0], G_CSET_a_2_z)])
		return;

	g_autoptr(GString) sql = g_string_new(NULL);

	g_string_printf(sql, "REPLACE INTO _%s VALUES (?", cells[0]);
	for (int column = 2; column < count; column++)
		g_string_append(sql, ",?");
	if (sqlite3_prepare_v2(database, g_string_append_c(sql, ')')->str, -1, &statement, NULL))
		return;
	for (int column = 1; column < count; column++)
		bind_cell(statement, column, cells[column]);
	sqlite3_step(statement);
	sqlite3_finalize(statement);
}

/*
 * A sound database with a row for each line, "table|cell|cell". Changes to a database's bytes
 * seldom get past SQLite to our own checks.
 */
static GBytes *database_of(const struct input *input)
{
	static sqlite3 *database;
	g_autofree char *text = g_strndup((const char *)input->bytes, input->size);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	sqlite3_int64 size;

	if (!database) {
		sqlite3_open(":memory:", &database);
		sqlite3_exec(database, "PRAGMA page_size = 512", NULL, NULL, NULL);
		sqlite3_exec(database, schema_sql, NULL, NULL, NULL);
	}
	sqlite3_exec(database, "BEGIN", NULL, NULL, NULL);
	for (char **line = lines; *line; line++)
		insert_row(database, *line);

	void *bytes = sqlite3_serialize(database, "main", &size, 0);

	sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
	return g_bytes_new_with_free_func(bytes, size, sqlite3_free, bytes);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct input input = { bytes, size };
	u8 mode = input_byte(&input);
	struct import_options options = { mode & MODE_THREADS ? ROOTS_THREADS : ROOTS_GUESSED,
					  mode & MODE_VALUE ? "cpu" : NULL };
	struct rendering how;

	input_take(&input, &how, sizeof(how));

	g_autoptr(GBytes) file =
		mode & MODE_ROWS ? database_of(&input) : g_bytes_new(input.bytes, input.size);
	g_autoptr(GError) error = NULL;
	g_autoptr(Recording) recording = import_bytes(file, &options, &error);

	g_assert_true(!recording != !error);
	if (!recording)
		return 0;
	if (mode & MODE_VALUE && recording_is(recording, RECORDING_ALLOC))
		heap_select_measure(recording, HEAP_PEAK_BYTES);

	/* Both ends fall inside the events of the seeds. */
	g_autoptr(Recording) part =
		mode & MODE_RANGE
			? filter_apply(&(struct filter){ .from_ns = 105, .to_ns = 140 }, recording)
			: NULL;

	fuzz_render(part ?: recording, &how);
	return 0;
}
