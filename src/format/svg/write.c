/* A flame graph as a picture, with the root at the top. It has no script: the HTML page explores.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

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

struct picture {
	const struct comparison *comparison; /* NULL for one recording */
	const struct recording *recording; /* that one, or the later */
	struct tree *tree;
	GArray *weights;
	GPtrArray *lines; /* under the title */
	guint caveats_from;
	double largest_change;
	FILE *file;
};

static struct weight *weight_of(const struct picture *picture, uint32_t node)
{
	return &g_array_index(picture->weights, struct weight, node);
}

static void add_recording(struct picture *picture, const struct recording *recording,
			  enum side side)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_BY_NAME });
	g_autoptr(GPtrArray) caveats = describe_caveats(recording);

	tree_begin(picture->tree, recording);
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);
		uint32_t node = tree_add(picture->tree, sum);

		g_array_set_size(picture->weights, picture->tree->nodes->len);
		weight_of(picture, node)->counts[side] += sum->count;
	}
	for (guint index = 0; index < caveats->len; index++)
		g_ptr_array_add(picture->lines, g_strconcat(!picture->comparison  ? ""
							    : side == SIDE_BEFORE ? "Before: "
										  : "After: ",
							    caveats->pdata[index], NULL));
}

/* A comparison shows both profiles' share, so that what has gone is still seen. */
static double size_of(const struct picture *picture, uint32_t node)
{
	const uint64_t *counts = weight_of(picture, node)->counts;

	if (!picture->comparison)
		return (double)counts[SIDE_AFTER];
	return (double)counts[SIDE_BEFORE] * picture->comparison->percent_per_count[SIDE_BEFORE] +
	       (double)counts[SIDE_AFTER] * picture->comparison->percent_per_count[SIDE_AFTER];
}

static double width_of(const struct picture *picture, uint32_t node)
{
	double size = size_of(picture, node);

	return size > 0 ? size / size_of(picture, TREE_ROOT) * (WIDTH - 2 * MARGIN) : 0;
}

static void write_escaped(const char *text, gssize length, FILE *file)
{
	g_autofree char *escaped = g_markup_escape_text(text, length);

	fputs(escaped, file);
}

/* As much of the label as fits. */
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

/* The colour, and the tooltip that follows it. */
static void write_meaning(const struct picture *picture, uint32_t node, const char *label)
{
	const uint64_t *counts = weight_of(picture, node)->counts;
	const struct place *place =
		node == TREE_ROOT
			? NULL
			: tree_place(picture->tree, tree_node(picture->tree, node)->place);
	struct change change = { .is_noise = true };
	FILE *file = picture->file;

	if (picture->comparison)
		change = comparison_change(picture->comparison, counts);
	if (!change.is_noise && change.points != 0)
		write_change_colour(change.points, picture->largest_change, file);
	else if (picture->comparison || !place)
		fputs(ROOT_COLOUR, file);
	else
		fputs(tree_style(picture->tree, tree_drawn_style_index(picture->tree, place))
			      ->colour,
		      file);
	fputs("\"/><title>", file);
	write_escaped(label, -1, file);
	fputs(place && place->of_waker ? " (waker of waits of " : " (", file);
	if (picture->comparison) {
		fprintf(file, "%.2f%% to %.2f%%, %+.2f%s)", change.percents[SIDE_BEFORE],
			change.percents[SIDE_AFTER], change.points,
			change.is_noise ? ", within noise" : "");
	} else {
		fprintf(file, "%" PRIu64 " ", counts[SIDE_AFTER]);
		write_escaped(recording_unit(picture->recording).name, -1, file);
		fprintf(file, ", %.2f%%)",
			describe_percent(counts[SIDE_AFTER], picture->recording->reported));
	}
	fputs("</title>", file);
}

static void write_box(const struct picture *picture, uint32_t node, double x, int y)
{
	const char *label =
		node == TREE_ROOT
			? "all"
			: tree_place(picture->tree, tree_node(picture->tree, node)->place)->label;
	double width = width_of(picture, node);
	FILE *file = picture->file;

	fprintf(file, "<g><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
		width > 2 ? width - 0.7 : width, ROW_HEIGHT - 1);
	write_meaning(picture, node, label);
	if (width > 4 * CHARACTER_WIDTH) {
		fprintf(file, "<text x=\"%.1f\" y=\"%d\">", x + 3, y + ROW_HEIGHT - 5);
		write_fitted(label, width - 5, file);
		fputs("</text>", file);
	}
	fputs("</g>\n", file);
}

static void write_boxes(const struct picture *picture, int top, uint32_t depth_max)
{
	g_autofree uint32_t *order = tree_order(picture->tree);
	/* By depth: where the next box goes. */
	g_autofree double *next = g_new0(double, depth_max + 2);

	next[0] = MARGIN;
	for (uint32_t index = 0; index < picture->tree->nodes->len; index++) {
		uint32_t node = order[index], depth = tree_node(picture->tree, node)->depth;

		if (depth > depth_max)
			continue;
		if (width_of(picture, node) >= BOX_WIDTH_MIN)
			write_box(picture, node, next[depth], top + (int)depth * ROW_HEIGHT);
		next[depth + 1] = next[depth];
		next[depth] += width_of(picture, node);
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

static void write_legend(const struct picture *picture, int y)
{
	const struct tree *tree = picture->tree;
	g_autofree bool *present = g_new0(bool, tree->styles->len);
	double x = MARGIN;

	for (guint id = 0; id < tree->places->len; id++)
		present[tree_drawn_style_index(tree, tree_place(tree, id))] = !picture->comparison;
	for (guint index = 0; index < tree->styles->len; index++) {
		if (!present[index])
			continue;
		fprintf(picture->file, "<rect fill=\"%s", tree_style(tree, index)->colour);
		write_key(tree_style(tree, index)->title, &x, y, picture->file);
	}
	if (!picture->comparison)
		return;
	for (int sign = 1; sign >= -1; sign -= 2) {
		fputs("<rect fill=\"", picture->file);
		write_change_colour(sign, 1, picture->file);
		write_key(sign > 0 ? "More" : "Less", &x, y, picture->file);
	}
	fputs("<rect fill=\"" ROOT_COLOUR, picture->file);
	write_key("The same, or within noise", &x, y, picture->file);
}

/* Adds children to their parents. Returns the depth of the deepest box that is drawn. */
static uint32_t total_up(struct picture *picture)
{
	uint32_t depth_max = 0;

	g_array_set_size(picture->weights, picture->tree->nodes->len);
	for (uint32_t node = picture->tree->nodes->len; --node;)
		for (enum side side = 0; side < SIDES; side++)
			weight_of(picture, tree_node(picture->tree, node)->parent)->counts[side] +=
				weight_of(picture, node)->counts[side];
	for (uint32_t node = 0; node < picture->tree->nodes->len; node++) {
		if (width_of(picture, node) < BOX_WIDTH_MIN)
			continue;
		depth_max = MAX(depth_max, tree_node(picture->tree, node)->depth);
		if (picture->comparison) {
			struct change change = comparison_change(picture->comparison,
								 weight_of(picture, node)->counts);

			picture->largest_change = MAX(picture->largest_change, fabs(change.points));
		}
	}
	return depth_max;
}

/* Frees what the picture holds. */
static void write_picture(struct picture *picture)
{
	uint32_t depth_max = total_up(picture);
	int y = MARGIN + LINE_HEIGHT, top = y + LINE_HEIGHT * ((int)picture->lines->len + 2);
	int height = top + ROW_HEIGHT * ((int)depth_max + 1) + MARGIN;
	FILE *file = picture->file;

	fprintf(file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\" font-family=\"ui-monospace, Menlo, Consolas, monospace\" "
		"font-size=\"11\" fill=\"#14171c\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"%d\" font-size=\"15\" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN, y - 3);
	write_fitted(describe_title(picture->recording), WIDTH * 0.7, file);
	for (guint index = 0; index < picture->lines->len; index++) {
		fprintf(file, "</text>\n<text x=\"%d\" y=\"%d\" fill=\"%s\">", MARGIN,
			y += LINE_HEIGHT, index < picture->caveats_from ? "#555c66" : "#9a4a00");
		write_escaped(picture->lines->pdata[index], -1, file);
	}
	fputs("</text>\n", file);
	write_legend(picture, y + LINE_HEIGHT + 4);
	write_boxes(picture, top, depth_max);
	fputs("</svg>\n", file);
	tree_free(picture->tree);
	g_array_unref(picture->weights);
	g_ptr_array_unref(picture->lines);
}

static struct picture new_picture(const struct report_options *options,
				  const struct recording *recording, unsigned int flags, FILE *file)
{
	return (struct picture){ .recording = recording,
				 .tree = tree_new(&options->view, flags),
				 .weights = g_array_new(false, true, sizeof(struct weight)),
				 .lines = g_ptr_array_new_with_free_func(g_free),
				 .file = file };
}

static void write_svg(const struct report_options *options, const struct recording *recording,
		      FILE *file)
{
	struct picture picture = new_picture(options, recording, TREE_THREADS, file);

	g_ptr_array_add(picture.lines, describe_totals(recording));
	picture.caveats_from = picture.lines->len;
	add_recording(&picture, recording, SIDE_AFTER);
	write_picture(&picture);
}

/* Without the names of threads, which would set apart a program that was only renamed. */
static void write_comparison(const struct report_options *options,
			     const struct comparison *comparison, FILE *file)
{
	struct picture picture = new_picture(options, comparison->recordings[SIDE_AFTER], 0, file);

	picture.comparison = comparison;
	for (enum side side = 0; side < SIDES; side++)
		g_ptr_array_add(picture.lines, describe_side(comparison, side));
	g_ptr_array_add(picture.lines, g_strconcat(describe_scale(comparison),
						   " A box is as wide as their mean.", NULL));
	picture.caveats_from = picture.lines->len;
	for (enum side side = 0; side < SIDES; side++)
		add_recording(&picture, comparison->recordings[side], side);
	write_picture(&picture);
}

const struct format svg_format = { "svg", ".svg", write_svg, write_comparison };
