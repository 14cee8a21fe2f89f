/* Writes a whole recording at once. cli/output/live_recording.c writes one during capture. */
#include "format/formats.h"
#include "recording/store/store.h"

static void write_recording(const struct report_options *options, const struct recording *recording,
			    FILE *file)
{
	struct store_contents contents = { options->view, .no_source = options->no_source,
					   .all_source = options->all_source };
	sqlite3 *database = store_in_memory(recording, &contents);
	sqlite3_int64 size;
	void *bytes = sqlite3_serialize(database, "main", &size, 0);

	if (!bytes)
		g_error("no memory for a copy of the recording");
	fwrite(bytes, 1, size, file);
	sqlite3_free(bytes);
	sqlite3_close(database);
}

const struct format recording_format = { .name = "transect",
					 .ending = ".transect",
					 .write = write_recording,
					 .traits = FORMAT_BINARY | FORMAT_TIMED | FORMAT_SOURCE |
						   FORMAT_SLICES };
