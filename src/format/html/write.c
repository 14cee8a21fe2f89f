/* Writes the HTML report: the page built from web/, with data that web/profile.js documents. */

#include "format/formats.h"
#include "format/html/numbers.h"
#include "format/html/summary_tables.h"
#include "format/html/timeline.h"
#include "format/html/warnings.h"
#include "format/output/describe.h"
#include "format/output/json_text.h"
#include "recording/state/state.h"
#include "recording/text/thread_labels.h"
#include "recording/transform/excerpts.h"
#include "recording/transform/sums.h"
#include <page.h>

struct page_sample {
	uint32_t slice, thread, node;
	uint32_t state; /* twice the enum state, plus 1 if it is idle */
	uint64_t count;
};

struct page {
	const struct report_options *options;
	struct json_object *data;
	struct tree *tree;
	GArray *samples; /* of struct page_sample */
	uint32_t thread_count;
	bool has_states;
	bool keeps_idle; /* some idle time is not to be set aside */
	const struct recording *timeline; /* the recording, if it has a timeline; else NULL */
	GArray *summary_nodes; /* if it has summary tables; else NULL */
};

static struct json_object *text(const char *string)
{
	return json_object_new_string(string ?: "");
}

static struct json_object *number(uint64_t value)
{
	return json_object_new_uint64(value);
}

/* Adds an object or array to the list called `key`, and returns it. */
static struct json_object *add_to(struct page *page, const char *key, struct json_object *item)
{
	json_object_array_add(json_object_object_get(page->data, key), item);
	return item;
}

static void add_side(struct page *page, const struct recording *recording, const char *name)
{
	const struct metadata *metadata = &recording->metadata;
	struct json_object *side = add_to(page, "sides", json_object_new_object());
	g_autofree char *totals = describe_totals(recording);

	json_object_object_add(side, "name", text(name));
	json_object_object_add(side, "title", text(describe_title(recording)));
	json_object_object_add(side, "totals", text(totals));
	json_object_object_add(side, "commandLine", text(metadata->command_line));
	json_object_object_add(side, "host", text(metadata->host));
	json_object_object_add(side, "kernel", text(metadata->kernel));
	json_object_object_add(side, "unit", text(recording_unit(recording).name));
	json_add_count(side, "startMs", metadata->start_unix_ns / 1000000);
	json_add_count(side, "periodNs", metadata->period_ns);
	json_add_count(side, "sliceNs", metadata->slice_ns);
	json_add_count(side, "startNs", MIN(metadata->from_ns, sums_end_ns(recording)));
	json_add_count(side, "endNs", sums_end_ns(recording));
	json_object_object_add(side, "caveats", html_warnings_json(recording));
	json_object_object_add(side, "guessedThreads",
			       json_object_new_boolean(metadata->guess == GUESSED_THREADS));
}

static void add_states(struct page *page, const struct state_classifier *classifier)
{
	for (enum state state = 0; state < STATES; state++) {
		struct json_object *entry = add_to(page, "states", json_object_new_object());

		json_object_object_add(entry, "id", text(state_info(state)->name));
		json_object_object_add(entry, "title", text(state_title(classifier, state)));
		json_object_object_add(entry, "phrase", text(state_phrase(classifier, state)));
		json_object_object_add(entry, "colour", text(state_info(state)->color));
	}
}

static void add_samples(struct page *page, const struct recording *recording, enum side side)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_BY_NAME });
	uint64_t slice_ns = recording->metadata.slice_ns;
	g_autoptr(StateClassifier) classifier =
		page->has_states ? state_classifier_new(recording) : NULL;

	if (classifier && side == SIDE_BEFORE)
		add_states(page, classifier);
	tree_begin(page->tree, recording);
	/* Build the tree from the sums first: tree_add() is fastest in their order. */
	for (guint index = 0; index < sums->len; index++)
		tree_add(page->tree, &g_array_index(sums, struct sample, index));
	for (guint index = 0; index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);
		struct page_sample entry = { slice_ns ? sample->time_ns / slice_ns : 0,
					     page->thread_count + sample->thread,
					     tree_add(page->tree, sample), .count = sample->count };

		if (classifier) {
			struct classified found = state_of(classifier, sample);

			entry.state = 2 * found.state + found.is_idle;
			page->keeps_idle |= found.is_idle && !found.is_set_aside;
		}
		g_array_append_val(page->samples, entry);
	}

	g_autoptr(GHashTable) labels = thread_labels_new(recording);

	for (uint32_t id = 0; id < recording->threads->len; id++) {
		const struct thread *thread = recording_thread(recording, id);
		struct json_object *entry = add_to(page, "threads", json_object_new_object());

		json_object_object_add(entry, "name", text(thread->name));
		if (thread_shown_name(thread) != thread->name)
			json_object_object_add(entry, "scriptName", text(thread->script_name));
		if (thread_labels_get(labels, recording, id) != id)
			json_object_object_add(entry, "isAlias", json_object_new_boolean(true));
		json_object_object_add(entry, "pid", json_object_new_int(thread->pid));
		json_object_object_add(entry, "tid", json_object_new_int(thread->tid));
		json_add_count(entry, "side", side);
	}
	page->thread_count += recording->threads->len;
}

/* Embeds the source files that the tree refers to. Returns a new table of path -> 1 + index. */
static GHashTable *add_sources(struct page *page, const struct recording *recording)
{
	g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) sources = excerpts_choose(recording, page->options->all_source);
	GHashTable *indexes = g_hash_table_new(NULL, NULL);

	for (uint32_t id = 0; !page->options->no_source && id < page->tree->places->len; id++)
		g_hash_table_add(wanted, (char *)tree_place(page->tree, id)->frame.path);
	for (guint index = 0; index < sources->len; index++) {
		const struct source *source = &g_array_index(sources, struct source, index);

		if (!g_hash_table_remove(wanted, source->path))
			continue;

		struct json_object *entry = add_to(page, "sources", json_object_new_object());

		json_object_object_add(entry, "path", text(source->path));
		json_object_object_add(entry, "text", text(source->text));
		json_object_object_add(entry, "changed", json_object_new_boolean(source->changed));
		if (source->is_partial)
			json_object_object_add(entry, "partial", json_object_new_boolean(true));
		g_hash_table_insert(indexes, (char *)source->path,
				    GUINT_TO_POINTER(g_hash_table_size(indexes) + 1));
	}
	return indexes;
}

/* These enums must match the constants of the same names in web/places.js. */
enum place_flags {
	PLACE_NATIVE = 1 << 0,
	PLACE_OWN = 1 << 1,
	PLACE_HIDDEN = 1 << 2,
	PLACE_IN_OWN_VIEW = 1 << 3,
};

enum gap_kind {
	NO_GAP,
	NATIVE_GAP,
	SCRIPT_GAP,
};

enum waker_role {
	OWN_FRAME,
	WAKER_MARKER,
	WAKER_FRAME,
};

static unsigned int place_flags(const struct place *place)
{
	return (place->frame.kind == FRAME_NATIVE ? PLACE_NATIVE : 0) |
	       (place->frame.is_own ? PLACE_OWN : 0) | (place->frame.is_hidden ? PLACE_HIDDEN : 0) |
	       (place->in_own_view ? PLACE_IN_OWN_VIEW : 0);
}

static enum gap_kind gap_kind(const struct frame *frame)
{
	if (frame->flags & FRAME_CUTS_SCRIPT)
		return SCRIPT_GAP;
	return frame->flags & FRAME_CUTS_NATIVE ? NATIVE_GAP : NO_GAP;
}

static enum waker_role waker_role(const struct place *place)
{
	if (!place->of_waker)
		return OWN_FRAME;
	return place->frame.flags & FRAME_WAKER ? WAKER_MARKER : WAKER_FRAME;
}

static void add_layers(struct page *page)
{
	for (guint index = 0; index < page->tree->styles->len; index++) {
		const struct layer_style *style = tree_style(page->tree, index);
		struct json_object *entry = add_to(page, "layers", json_object_new_object());

		json_object_object_add(entry, "id", text(style->id));
		json_object_object_add(entry, "title", text(style->title));
		json_object_object_add(entry, "colour", text(style->colour));
		json_object_object_add(entry, "isScript",
				       json_object_new_boolean(style->is_script));
	}
}

static void add_places(struct page *page, const struct recording *recording)
{
	g_autoptr(GHashTable) sources = add_sources(page, recording);

	for (uint32_t id = 0; id < page->tree->places->len; id++) {
		const struct place *place = tree_place(page->tree, id);
		const struct frame *frame = &place->frame;
		struct json_object *entry = add_to(page, "places", json_object_new_array_ext(12));

		json_object_array_add(entry, text(frame->name));
		json_object_array_add(entry, text(frame_plain_file(frame)));
		json_object_array_add(entry, text(frame->module));
		json_object_array_add(entry, number(frame->line));
		json_object_array_add(entry, number(tree_style_index(page->tree, place)));
		json_object_array_add(
			entry, number(GPOINTER_TO_UINT(g_hash_table_lookup(sources, frame->path))));
		json_object_array_add(entry, number(place_flags(place)));
		json_object_array_add(entry, number(gap_kind(frame)));
		json_object_array_add(entry, number(waker_role(place)));
		json_object_array_add(entry, number(frame->origin));
		json_object_array_add(
			entry, text(frame->plain_name == frame->name ? NULL : frame->plain_name));
		json_object_array_add(entry, text(frame->package));
	}
}

/* The page gets every frame, and web/view.js hides those that the view would. */
static struct page page_new(const struct report_options *options, unsigned int tree_flags)
{
	static const char *const lists[] = { "layers", "sides",	  "threads",
					     "places", "sources", "states" };
	struct page page = { options, json_object_new_object(),
			     .samples = g_array_new(false, false, sizeof(struct page_sample)) };

	page.tree = tree_new(&(struct view){ .frames = VIEW_ALL }, tree_flags | TREE_UNFILTERED);
	for (size_t index = 0; index < G_N_ELEMENTS(lists); index++)
		json_object_object_add(page.data, lists[index], json_object_new_array());
	json_object_object_add(
		page.data, "frames",
		text(options->frames_given ? view_frames_name(options->view.frames) : NULL));
	json_object_object_add(page.data, "hide", text(options->view.hide));
	json_object_object_add(page.data, "sort", text(options->by_total ? "total" : "self"));
	json_add_count(page.data, "depth", options->view.depth);
	json_object_object_add(page.data, "lines",
			       json_object_new_boolean(!options->view.no_lines));
	return page;
}

/* Nodes are renumbered depth first, so that the stacks of a flame graph box are contiguous. */
static void write_numbers(const struct page *page, FILE *file)
{
	g_autofree uint32_t *order = tree_order(page->tree);
	g_autofree uint32_t *numbers = g_new0(uint32_t, page->tree->nodes->len);
	struct html_numbers list = html_numbers_begin("nodes", file);
	int64_t slice = 0;

	for (uint32_t index = 1; index < page->tree->nodes->len; index++) {
		const struct node *node = tree_node(page->tree, order[index]);

		numbers[order[index]] = index;
		html_numbers_add(&list, index - numbers[node->parent]);
		html_numbers_add(&list, node->place);
	}
	html_numbers_end(&list);
	list = html_numbers_begin("samples", file);
	for (guint index = 0; index < page->samples->len; index++) {
		const struct page_sample *sample =
			&g_array_index(page->samples, struct page_sample, index);
		int64_t step = sample->slice - slice;

		html_numbers_add(&list, step < 0 ? -2 * step - 1 : 2 * step);
		html_numbers_add(&list, sample->thread);
		html_numbers_add(&list, numbers[sample->node]);
		html_numbers_add(&list, sample->count);
		if (page->has_states)
			html_numbers_add(&list, sample->state);
		slice = sample->slice;
	}
	html_numbers_end(&list);
	if (page->timeline)
		html_timeline_write(page->tree, page->timeline, numbers, file);
	if (page->summary_nodes)
		html_summary_nodes_write(page->summary_nodes, numbers, file);
}

/* Writes the page, and frees its members. */
static void page_write(struct page *page, FILE *file)
{
	add_layers(page);
	json_object_object_add(
		page->data, "showsIdle",
		json_object_new_boolean(page->keeps_idle || page->options->frames_given));
	json_add_count(page->data, "nodeCount", page->tree->nodes->len);
	json_add_count(page->data, "sampleCount", page->samples->len);

	g_autofree char *data = json_text_of(page->data);

	fprintf(file, "%s<script id=\"data\" type=\"application/json\">%s</script>\n",
		page_before_data, data);
	write_numbers(page, file);
	fputs(page_after_data, file);
	tree_free(page->tree);
	g_array_unref(page->samples);
	g_clear_pointer(&page->summary_nodes, g_array_unref);
}

static void write_html(const struct report_options *options, const struct recording *recording,
		       FILE *file)
{
	struct page page = page_new(options, TREE_THREADS);

	page.has_states = state_applies_to(recording);
	add_side(&page, recording, NULL);
	add_samples(&page, recording, SIDE_BEFORE);
	if (recording_is(recording, RECORDING_TIMELINE)) {
		page.timeline = recording;
		json_object_object_add(page.data, "timeline",
				       html_timeline_json(page.tree, recording));
	}
	if (recording_is(recording, RECORDING_ALLOC))
		json_object_object_add(page.data, "memory", html_memory_json(recording));
	if (recording_has_trace(recording)) {
		page.summary_nodes = g_array_new(false, false, sizeof(uint32_t));
		json_object_object_add(page.data, "summary_tables",
				       html_summary_tables_json(options, recording, page.tree,
								page.summary_nodes));
	}
	add_places(&page, recording);
	page_write(&page, file);
}

static void write_comparison(const struct report_options *options,
			     const struct comparison *comparison, FILE *file)
{
	struct page page = page_new(options, 0);
	struct json_object *method = json_object_new_object();
	const double *scales = comparison->percent_per_count;

	page.has_states = state_applies_to(comparison->recordings[SIDE_BEFORE]) &&
			  state_applies_to(comparison->recordings[SIDE_AFTER]);
	for (enum side side = 0; side < SIDES; side++) {
		add_side(&page, comparison->recordings[side], comparison->names[side]);
		add_samples(&page, comparison->recordings[side], side);
	}
	add_places(&page, comparison->recordings[SIDE_AFTER]);
	json_object_object_add(method, "scale", text(describe_scale(comparison)));
	json_object_object_add(method, "absolute", json_object_new_boolean(comparison->absolute));
	json_object_object_add(method, "ratio",
			       json_object_new_double(scales[SIDE_AFTER] / scales[SIDE_BEFORE]));
	json_object_object_add(
		method, "noiseLimit",
		json_object_new_double(comparison->knows_noise ? COMPARISON_NOISE_LIMIT : 0));
	json_object_object_add(page.data, "comparison", method);
	page_write(&page, file);
}

const struct format html_format = { .name = "html",
				    .ending = ".html",
				    .write = write_html,
				    .write_comparison = write_comparison,
				    .traits = FORMAT_TIMED | FORMAT_SOURCE };
