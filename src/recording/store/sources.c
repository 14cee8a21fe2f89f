/* Writes and reads source files, and the titles of those that have one. */
#include "recording/store/store_private.h"

#include "recording/transform/excerpts.h"

static void insert_sources(struct store *store, const GArray *sources)
{
	const struct source *first = (const void *)sources->data;

	for (guint index = 0; index < sources->len; index++)
		STORE_INSERT(store, "sources", text(first[index].path),
			     number(first[index].changed), text(first[index].text),
			     first[index].is_partial ? number(first[index].digest) : text(NULL));
	store_flush(store);
}

static void write_titles(struct store *store)
{
	GHashTable *titles = store->recording->file_titles;
	GHashTableIter iterator;

	if (store->titles == g_hash_table_size(titles))
		return;
	store->titles = g_hash_table_size(titles);
	g_hash_table_iter_init(&iterator, titles);
	for (void *path, *title; g_hash_table_iter_next(&iterator, &path, &title);)
		STORE_INSERT(store, "file_titles", text(path), text(title));
}

void store_write_sources(struct store *store)
{
	const struct recording *recording = store->recording;
	bool keeps_all = store->contents.all_source;

	write_titles(store);
	if (store->contents.no_source)
		return;
	store->source_commits++;

	/*
	 * Finding the hot lines takes a pass over all samples. It is done each time that the
	 * capture has doubled in length, so that a file whose capture is killed has most of them.
	 */
	bool has_doubled = !(store->source_commits & (store->source_commits - 1));
	bool replaces = store->source_updates != recording->source_updates ||
			(!keeps_all && (store->is_last || has_doubled));
	g_autoptr(GArray) sources =
		replaces ? excerpts_choose(recording, keeps_all)
			 : excerpts_choose_quickly(recording, store->sources, keeps_all);

	if (replaces)
		store_execute(store, "DELETE FROM _sources");
	insert_sources(store, sources);
	store->sources = recording->sources->len;
	store->source_updates = recording->source_updates;
}

static bool read_source(struct reader *reader, sqlite3_stmt *row)
{
	struct source source = { .path = text_at(row, 0),
				 .changed = number_at(row, 1),
				 .text = (char *)text_at(row, 2),
				 .is_partial = sqlite3_column_type(row, 3) != SQLITE_NULL };

	if (!source.path || !source.text)
		return false;
	source.digest = number_at(row, 3);
	recording_copy_source(reader->recording, &source);
	return true;
}

static bool read_title(struct reader *reader, sqlite3_stmt *row)
{
	recording_set_file_title(reader->recording, text_at(row, 0), text_at(row, 1));
	return true;
}

bool store_read_sources(struct reader *reader, GError **error)
{
	/* In earlier recordings, every file is whole. */
	bool has_digests = store_has_column(reader, "sources", "whole_digest");

	return store_read_rows_if_any(reader, "file_titles", "path, title", read_title, error) &&
	       store_read_rows(reader, "sources",
			       has_digests ? "path, changed, text, whole_digest"
					   : "path, changed, text, NULL",
			       read_source, error);
}
