/* Writes a static SVG flame graph, root at the top. It has no script: the HTML is interactive. */
#include <inttypes.h>
#include <math.h>

#include "format/formats.h"
#include "format/output/describe.h"
#include "format/output/tree.h"
#include "recording/transform/sums.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 17
#define LINE_HEIGHT 18
#define CHARACTER_WIDTH 6.7
#define BOX_WIDTH_MIN 0.4
#define ROOT_COLOUR "#e3e5e9"

/* The counts of a node and its descendants. */
struct weight {
	uint64_t counts[SIDES];
};

struct graph {
	const struct comparison *comparison; /* NULL for one recording */
	const struct recording *recording; /* the only recording, or the "after" side */
	struct tree *tree;
	GArray *weights;
	GPtrArray *lines; /* under the title */
	guint caveats_from;
	double largest_change;
	FILE *file;
};

static struct weight *weight_of(const struct graph *graph, uint32_t node)
{
	return &g_array_index(graph->weights, struct weight, node);
}

static void add_recording(struct graph *graph, const struct recording *recording, enum side side)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_BY_NAME });
	g_autoptr(GPtrArray) caveats = describe_warnings(recording);

	tree_begin(graph->tree, recording);
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);
		uint32_t node = tree_add(graph->tree, sum);

		g_array_set_size(graph->weights, graph->tree->nodes->len);
		weight_of(graph, node)->counts[side] += sum->count;
	}
	for (guint index = 0; index < caveats->len; index++)
		g_ptr_array_add(graph->lines, g_strconcat(!graph->comparison	? ""
							  : side == SIDE_BEFORE ? "Before: "
										: "After: ",
							  caveats->pdata[index], NULL));
}

/* In a comparison the size sums both profiles' shares, so that removed stacks stay visible. */
static double size_of(const struct graph *graph, uint32_t node)
{
	const uint64_t *counts = weight_of(graph, node)->counts;

	if (!graph->comparison)
		return (double)counts[SIDE_AFTER];
	return (double)counts[SIDE_BEFORE] * graph->comparison->percent_per_count[SIDE_BEFORE] +
	       (double)counts[SIDE_AFTER] * graph->comparison->percent_per_count[SIDE_AFTER];
}

static double width_of(const struct graph *graph, uint32_t node)
{
	double size = size_of(graph, node);

	return size > 0 ? size / size_of(graph, TREE_ROOT) * (WIDTH - 2 * MARGIN) : 0;
}

static void write_escaped(const char *text, gssize length, FILE *file)
{
	g_autofree char *escaped = g_markup_escape_text(text, length);

	fputs(escaped, file);
}

/* Writes as much of the label as fits in `width`. */
static void write_fitted(const char *label, double width, FILE *file)
{
	const char *end = label, *before_end = label;

	for (; *end; end = g_utf8_next_char(end)) {
		width -= CHARACTER_WIDTH * (g_unichar_iswide(g_utf8_get_char(end)) ? 2 : 1);
		if (width < 0)
			break;
		before_end = end;
	}
	write_escaped(label, (*end ? before_end : end) - label, file);
	if (*end)
		fputs("…", file);
}

/* Red for more and blue for less, deeper the larger. web/changes.js has the same scale. */
static void write_change_colour(double points, double largest, FILE *file)
{
	static const int pale[][3] = { { 214, 228, 247 }, { 250, 219, 213 } };
	static const int deep[][3] = { { 92, 157, 235 }, { 240, 106, 88 } };
	double depth = sqrt(MIN(1, fabs(points) / largest));

	fputc('#', file);
	for (int part = 0; part < 3; part++)
		fprintf(file, "%02x",
			(int)lround(pale[points > 0][part] * (1 - depth) +
				    deep[points > 0][part] * depth));
}

/* Writes a box's fill colour, closes its <rect>, and writes its tooltip. */
static void write_fill_and_title(const struct graph *graph, uint32_t node, const char *label)
{
	const uint64_t *counts = weight_of(graph, node)->counts;
	const struct place *place =
		node == TREE_ROOT ? NULL
				  : tree_place(graph->tree, tree_node(graph->tree, node)->place);
	struct change change = { .is_noise = true };
	FILE *file = graph->file;

	if (graph->comparison)
		change = comparison_change(graph->comparison, counts);
	if (!change.is_noise && change.points != 0)
		write_change_colour(change.points, graph->largest_change, file);
	else if (graph->comparison || !place)
		fputs(ROOT_COLOUR, file);
	else
		fputs(tree_style(graph->tree, tree_drawn_style_index(graph->tree, place))->colour,
		      file);
	fputs("\"/><title>", file);
	write_escaped(label, -1, file);
	fputs(place && place->of_waker ? " (waker of waits of " : " (", file);
	if (graph->comparison) {
		fprintf(file, "%.2f%% to %.2f%%, %+.2f%s)", change.percents[SIDE_BEFORE],
			change.percents[SIDE_AFTER], change.points,
			change.is_noise ? ", within noise" : "");
	} else {
		fprintf(file, "%" PRIu64 " ", counts[SIDE_AFTER]);
		write_escaped(recording_unit(graph->recording).name, -1, file);
		fprintf(file, ", %.2f%%)",
			describe_percent(counts[SIDE_AFTER], graph->recording->reported));
	}
	fputs("</title>", file);
}

static void write_box(const struct graph *graph, uint32_t node, double x, int y)
{
	const char *label =
		node == TREE_ROOT
			? "all"
			: tree_place(graph->tree, tree_node(graph->tree, node)->place)->label;
	double width = width_of(graph, node);
	FILE *file = graph->file;

	fprintf(file, "<g><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
		width > 2 ? width - 0.7 : width, ROW_HEIGHT - 1);
	write_fill_and_title(graph, node, label);
	if (width > 4 * CHARACTER_WIDTH) {
		fprintf(file, "<text x=\"%.1f\" y=\"%d\">", x + 3, y + ROW_HEIGHT - 5);
		write_fitted(label, width - 5, file);
		fputs("</text>", file);
	}
	fputs("</g>\n", file);
}

static void write_boxes(const struct graph *graph, int top, uint32_t depth_max)
{
	g_autofree uint32_t *order = tree_order(graph->tree);
	/* By depth: where the next box goes. */
	g_autofree double *next = g_new0(double, depth_max + 2);

	next[0] = MARGIN;
	for (uint32_t index = 0; index < graph->tree->nodes->len; index++) {
		uint32_t node = order[index], depth = tree_node(graph->tree, node)->depth;

		if (depth > depth_max)
			continue;
		if (width_of(graph, node) >= BOX_WIDTH_MIN)
			write_box(graph, node, next[depth], top + (int)depth * ROW_HEIGHT);
		next[depth + 1] = next[depth];
		next[depth] += width_of(graph, node);
	}
}

static void write_key(const char *title, double *x, int y, FILE *file)
{
	fprintf(file,
		"\" x=\"%.0f\" y=\"%d\" width=\"12\" height=\"12\"/><text x=\"%.0f\" "
		"y=\"%d\">",
		*x, y - 10, *x + 17, y);
	write_escaped(title, -1, file);
	fputs("</text>\n", file);
	*x += 36 + CHARACTER_WIDTH * (double)strlen(title);
}

static void write_legend(const struct graph *graph, int y)
{
	const struct tree *tree = graph->tree;
	g_autofree bool *present = g_new0(bool, tree->styles->len);
	double x = MARGIN;

	for (guint id = 0; id < tree->places->len; id++)
		present[tree_drawn_style_index(tree, tree_place(tree, id))] = !graph->comparison;
	for (guint index = 0; index < tree->styles->len; index++) {
		if (!present[index])
			continue;
		fprintf(graph->file, "<rect fill=\"%s", tree_style(tree, index)->colour);
		write_key(tree_style(tree, index)->title, &x, y, graph->file);
	}
	if (!graph->comparison)
		return;
	for (int sign = 1; sign >= -1; sign -= 2) {
		fputs("<rect fill=\"", graph->file);
		write_change_colour(sign, 1, graph->file);
		write_key(sign > 0 ? "More" : "Less", &x, y, graph->file);
	}
	fputs("<rect fill=\"" ROOT_COLOUR, graph->file);
	write_key("The same, or within noise", &x, y, graph->file);
}

/* Adds each node's counts to its ancestors. Returns the depth of the deepest box that is drawn. */
static uint32_t sum_subtrees(struct graph *graph)
{
	uint32_t depth_max = 0;

	g_array_set_size(graph->weights, graph->tree->nodes->len);
	for (uint32_t node = graph->tree->nodes->len; --node;)
		for (enum side side = 0; side < SIDES; side++)
			weight_of(graph, tree_node(graph->tree, node)->parent)->counts[side] +=
				weight_of(graph, node)->counts[side];
	for (uint32_t node = 0; node < graph->tree->nodes->len; node++) {
		if (width_of(graph, node) < BOX_WIDTH_MIN)
			continue;
		depth_max = MAX(depth_max, tree_node(graph->tree, node)->depth);
		if (graph->comparison) {
			struct change change = comparison_change(graph->comparison,
								 weight_of(graph, node)->counts);

			graph->largest_change = MAX(graph->largest_change, fabs(change.points));
		}
	}
	return depth_max;
}

/* Writes the SVG document, and frees the graph's members. */
static void write_graph(struct graph *graph)
{
	uint32_t depth_max = sum_subtrees(graph);
	int y = MARGIN + LINE_HEIGHT, top = y + LINE_HEIGHT * ((int)graph->lines->len + 2);
	int height = top + ROW_HEIGHT * ((int)depth_max + 1) + MARGIN;
	FILE *file = graph->file;

	fprintf(file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\" font-family=\"ui-monospace, Menlo, Consolas, monospace\" "
		"font-size=\"11\" fill=\"#14171c\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"%d\" font-size=\"15\" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN, y - 3);
	write_fitted(describe_title(graph->recording), WIDTH * 0.7, file);
	for (guint index = 0; index < graph->lines->len; index++) {
		fprintf(file, "</text>\n<text x=\"%d\" y=\"%d\" fill=\"%s\">", MARGIN,
			y += LINE_HEIGHT, index < graph->caveats_from ? "#555c66" : "#9a4a00");
		write_escaped(graph->lines->pdata[index], -1, file);
	}
	fputs("</text>\n", file);
	write_legend(graph, y + LINE_HEIGHT + 4);
	write_boxes(graph, top, depth_max);
	fputs("</svg>\n", file);
	tree_free(graph->tree);
	g_array_unref(graph->weights);
	g_ptr_array_unref(graph->lines);
}

static struct graph new_graph(const struct report_options *options,
			      const struct recording *recording, unsigned int flags, FILE *file)
{
	return (struct graph){ .recording = recording,
			       .tree = tree_new(&options->view, flags),
			       .weights = g_array_new(false, true, sizeof(struct weight)),
			       .lines = g_ptr_array_new_with_free_func(g_free),
			       .file = file };
}

static void write_svg(const struct report_options *options, const struct recording *recording,
		      FILE *file)
{
	struct graph graph = new_graph(options, recording, TREE_THREADS, file);

	g_ptr_array_add(graph.lines, describe_totals(recording));
	graph.caveats_from = graph.lines->len;
	add_recording(&graph, recording, SIDE_AFTER);
	write_graph(&graph);
}

/* Thread names are omitted, or a program that was only renamed would share no stacks. */
static void write_comparison(const struct report_options *options,
			     const struct comparison *comparison, FILE *file)
{
	struct graph graph = new_graph(options, comparison->recordings[SIDE_AFTER], 0, file);

	graph.comparison = comparison;
	for (enum side side = 0; side < SIDES; side++)
		g_ptr_array_add(graph.lines, describe_side(comparison, side, describe_totals));
	g_ptr_array_add(graph.lines, g_strconcat(describe_scale(comparison),
						 " A box is as wide as their mean.", NULL));
	graph.caveats_from = graph.lines->len;
	for (enum side side = 0; side < SIDES; side++)
		add_recording(&graph, comparison->recordings[side], side);
	write_graph(&graph);
}

const struct format svg_format = {
	.name = "svg", .ending = ".svg", .write = write_svg, .write_comparison = write_comparison
};
