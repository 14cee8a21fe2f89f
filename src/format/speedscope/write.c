/*
 * Writes speedscope's JSON: a sampled profile for each thread. Wakers are left out, since
 * speedscope counts every frame of a stack in its self and total columns.
 */
#include <inttypes.h>

#include "format/formats.h"
#include "format/output/describe.h"
#include "format/output/json_text.h"
#include "format/output/tracks.h"

/* Limits the file's size, since each entry lists its whole stack. */
#define ENTRIES_MAX 200000

static void write_frames(const struct tree *tree, FILE *file)
{
	for (uint32_t id = 0; id < tree->places->len; id++) {
		const struct place *place = tree_place(tree, id);
		g_autofree char *name = json_text_quote(place->label);
		g_autofree char *source = json_text_quote(place->frame.file ?: place->frame.module);

		fprintf(file, "%s\n{\"name\":%s", id ? "," : "", name);
		if (place->frame.file || place->frame.module)
			fprintf(file, ",\"file\":%s", source);
		if (place->frame.line)
			fprintf(file, ",\"line\":%u", place->frame.line);
		fputc('}', file);
	}
}

/* Builds the JSON array backwards from the leaf, digits included, and then reverses the text. */
static void write_stack(const struct tree *tree, uint32_t id, GString *text, FILE *file)
{
	g_string_assign(text, "]");
	for (; id != TREE_ROOT; id = tree_node(tree, id)->parent) {
		uint32_t place = tree_node(tree, id)->place;

		do
			g_string_append_c(text, '0' + place % 10);
		while (place /= 10);
		g_string_append_c(text, tree_node(tree, id)->parent == TREE_ROOT ? '[' : ',');
	}
	fputs(g_strreverse(text->str), file);
}

static const char *unit_of(const struct recording *recording)
{
	if (recording->metadata.period_ns)
		return "nanoseconds";
	return recording_unit(recording).scale == SCALE_BYTES ? "bytes" : "none";
}

/* Returns the track's total. */
static uint64_t write_track(const struct tracks *tracks, const struct recording *recording,
			    guint first, guint end, FILE *file)
{
	g_autofree char *title = tracks_title(tracks, first);
	g_autofree char *whole_title = g_strconcat(
		title, tracks_have_wakers(tracks, first, end) ? ", without wakers" : "", NULL);
	g_autofree char *name = json_text_quote(whole_title);
	g_autoptr(GString) text = g_string_new(NULL);
	uint64_t scale = recording->metadata.period_ns ?: 1, total = 0;

	fprintf(file, "%s\n{\"type\":\"sampled\",\"name\":%s,\"unit\":\"%s\",\"samples\":[",
		first ? "," : "", name, unit_of(recording));
	for (guint index = first; index < end; index++) {
		fputs(index > first ? ",\n" : "\n", file);
		write_stack(tracks->tree,
			    tree_own_node(tracks->tree, tracks_entry(tracks, index)->stack), text,
			    file);
	}
	fputs("],\n\"weights\":[", file);
	for (guint index = first; index < end; index++) {
		uint64_t weight = tracks_entry(tracks, index)->count * scale;

		fprintf(file, "%s%" PRIu64, index > first ? "," : "", weight);
		total += weight;
	}
	fprintf(file, "],\n\"startValue\":0,\"endValue\":%" PRIu64 "}", total);
	return total;
}

static void write_speedscope(const struct report_options *options,
			     const struct recording *recording, FILE *file)
{
	struct tracks tracks = tracks_new(&options->view, recording, ENTRIES_MAX);
	g_autofree char *name = json_text_quote(describe_title(recording));
	uint64_t most = 0;
	guint busiest = 0;

	fprintf(file,
		"{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
		"\"exporter\":\"transect@" TRANSECT_VERSION
		"\",\"name\":%s,\n\"shared\":{\"frames\":[",
		name);
	write_frames(tracks.tree, file);
	fputs("]},\n\"profiles\":[", file);
	for (guint first = 0, number = 0, end; first < tracks.entries->len; first = end, number++) {
		end = tracks_end_of(&tracks, first);

		uint64_t total = write_track(&tracks, recording, first, end, file);

		busiest = total > most ? number : busiest;
		most = MAX(most, total);
	}
	fprintf(file, "],\n\"activeProfileIndex\":%u}\n", busiest);
	tracks_clear(&tracks);
}

const struct format speedscope_format = { .name = "speedscope",
					  .ending = ".speedscope.json",
					  .write = write_speedscope,
					  .traits = FORMAT_TIMED };
