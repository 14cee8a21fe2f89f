#include "cli/top/own_rows.h"

#include "format/output/describe.h"
#include "format/summary/sections.h"
#include "recording/own/kinds.h"

#define FIGURES "%6.1f  %6.1f  "
#define FIGURES_COLUMNS 16
#define DETAIL_INDENT (FIGURES_COLUMNS + 2)
#define CALL_PERCENT_MIN 10
#define CALL_PERCENT_WHOLE 80
#define PACKAGES_MAX 3

/* Counts by a text. */
struct share {
	char *text;
	uint64_t count;
};

static void free_share(void *share)
{
	g_free(((struct share *)share)->text);
	g_free(share);
}

static GHashTable *new_shares(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_share);
}

static void add_share(GHashTable *shares, const char *text, uint64_t count)
{
	struct share *share = g_hash_table_lookup(shares, text);

	if (!share) {
		share = g_memdup2(&(struct share){ g_strdup(text) }, sizeof(*share));
		g_hash_table_insert(shares, share->text, share);
	}
	share->count += count;
}

static int compare_shares(const void *one_pointer, const void *other_pointer)
{
	const struct share *one = one_pointer, *other = other_pointer;

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return strcmp(one->text, other->text);
}

/* A new list that borrows the shares, the greatest first. */
static GList *list_shares(GHashTable *shares)
{
	return g_list_sort(g_hash_table_get_values(shares), compare_shares);
}

/* The innermost own line of a stack, or else the library frame that the `own` view keeps. */
static char *describe_stack(const struct recording *recording, uint32_t stack, GArray *frames,
			    int columns)
{
	static const struct view view = { .frames = VIEW_OWN };
	const struct frame *hint = NULL;

	view_stack(&view, recording, stack, frames);
	for (guint index = frames->len; index--;) {
		const struct frame *frame =
			recording_frame(recording, g_array_index(frames, uint32_t, index));

		if (frame->is_own)
			return sections_line_title(
				&(struct own_line){ .file = frame_plain_file(frame)
								    ?: frame->module,
						    .line = frame->line,
						    .function = frame->plain_name },
				columns);
		if (!hint || frame->kind != FRAME_MARKER)
			hint = frame;
	}
	return hint ? sections_callee(hint) : g_strdup(view_no_frames.name);
}

/* "-> sorted", with its share of the line unless it is nearly all of that; or NULL. */
static char *describe_call(const struct own_line *line, int columns)
{
	const struct own_callee *callee = line->dearest_by_self;
	double percent = callee ? describe_percent(callee->self, line->self) : 0;

	if (!callee || percent < CALL_PERCENT_MIN)
		return NULL;

	g_autofree char *share =
		percent < CALL_PERCENT_WHOLE ? g_strdup_printf(", %.0f%%", percent) : g_strdup("");
	g_autofree char *name = sections_callee(callee->frame);
	g_autofree char *cut =
		screen_cut_start(name, columns - (int)strlen("-> ") - (int)strlen(share));

	return g_strconcat("-> ", cut, share, NULL);
}

static void add_line(GArray *rows, const struct recording *recording, const struct own_line *line,
		     int columns)
{
	g_autofree char *place = sections_line_title(line, columns - FIGURES_COLUMNS);
	g_autofree char *call = describe_call(line, columns - DETAIL_INDENT);
	bool call_fits =
		call && FIGURES_COLUMNS + screen_width(place) + 1 + screen_width(call) <= columns;
	GString *text = g_string_new(NULL);

	g_string_printf(text, FIGURES "%s%s%s", describe_percent(line->self, recording->reported),
			describe_percent(line->total, recording->reported), place,
			call_fits ? " " : "", call_fits ? call : "");
	if (call && !call_fits)
		g_string_append_printf(text, "\n%*s%s", DETAIL_INDENT, "", call);

	struct top_row row = { { line->self, line->total },
			       g_strdup(place),
			       g_string_free(text, false),
			       line->self ? g_strdup(line->path) : NULL,
			       line->line };

	g_array_append_val(rows, row);
}

void own_rows_fetch_source(struct top_row *row, const struct recording *recording)
{
	g_autofree char *path = g_steal_pointer(&row->path);
	g_autofree char *source = path ? sections_source(recording, path, row->line) : NULL;

	if (!source)
		return;

	g_autofree char *old = row->text;
	int first = (int)strcspn(old, "\n");

	row->text = g_strdup_printf("%.*s\n%*s%s%s", first, old, DETAIL_INDENT, "", source,
				    old + first);
}

void own_rows_add_lines(GArray *rows, const struct recording *recording, const GArray *sums,
			int columns)
{
	g_autoptr(OwnLines) lines = own_lines_new(recording);
	g_autoptr(GHashTable) outside = new_shares();
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));

	lines->merges_functions = true;
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);
		g_autofree char *place =
			own_lines_add(lines, sum->stack, sum->count)
				? NULL
				: describe_stack(recording, sum->stack, frames, columns);

		if (place)
			add_share(outside, place, sum->count);
	}
	for (guint index = 0; index < lines->rows->len; index++)
		add_line(rows, recording, lines->rows->pdata[index], columns);

	g_autoptr(GList) places = list_shares(outside);

	for (const GList *at = places; at; at = at->next) {
		const struct share *place = at->data;
		double percent = describe_percent(place->count, recording->reported);
		struct top_row row = { { place->count, place->count },
				       g_strdup(place->text),
				       g_strdup_printf(FIGURES "no own code: %s", percent, percent,
						       place->text) };

		g_array_append_val(rows, row);
	}
}

/* Appends up to `limit` shares of at least 1%. The library's entry gets `packages` after it. */
static void append_shares(GString *text, GHashTable *shares, uint64_t whole, guint limit,
			  const char *packages)
{
	g_autoptr(GList) list = list_shares(shares);

	for (const GList *at = list; at && limit; at = at->next, limit--) {
		const struct share *share = at->data;
		double percent = describe_percent(share->count, whole);

		if (percent < 1)
			break;
		g_string_append_printf(text, "%s%s %.0f%%", text->len ? ", " : "", share->text,
				       percent);
		if (*packages && g_str_equal(share->text, kinds_title(KIND_LIBRARY)))
			g_string_append_printf(text, " (%s)", packages);
	}
}

char *own_rows_describe_kinds(const struct recording *recording, const GArray *sums, int columns)
{
	g_autoptr(GHashTable) kinds = new_shares();
	g_autoptr(GHashTable) packages = new_shares();
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GString) named = g_string_new(NULL);

	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);
		struct stack_kind found = kinds_of_stack(recording, sum->stack);

		add_share(kinds, kinds_title(found.kind), sum->count);
		if (found.frame && found.frame->package)
			add_share(packages, found.frame->package, sum->count);
	}
	for (int limit = PACKAGES_MAX; limit >= 0; limit--) {
		append_shares(g_string_truncate(named, 0), packages, recording->reported, limit,
			      "");
		append_shares(g_string_truncate(text, 0), kinds, recording->reported, CODE_KINDS,
			      named->str);
		if (screen_width(text->str) <= columns)
			break;
	}
	return screen_cut_end(text->str, columns);
}

char *own_rows_describe_hottest(const struct recording *recording, const struct sample *samples,
				guint count, int columns)
{
	g_autoptr(GHashTable) places = new_shares();
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));

	for (guint index = 0; index < count; index++) {
		g_autofree char *place =
			describe_stack(recording, samples[index].stack, frames, columns);

		add_share(places, place, samples[index].count);
	}

	g_autoptr(GList) list = list_shares(places);

	return g_strdup(list ? ((struct share *)list->data)->text : "");
}
