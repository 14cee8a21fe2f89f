/* The section of a summary that says where the time went, by kind of code. */
#include "recording/own/kinds.h"

#include "format/output/describe.h"
#include "format/summary/sections.h"
#include "recording/intern/keys.h"

#define KIND_PERCENT_MIN 0.5

struct share {
	const char *name;
	uint64_t count;
	enum code_kind kind;
};

static int compare_shares(const void *one_pointer, const void *other_pointer)
{
	const struct share *one = one_pointer, *other = other_pointer;

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return strcmp(one->name, other->name);
}

/* Appends ": pandas 45%, numpy 12%", as far as the line has room. */
static void append_shares(GString *line, GArray *shares, uint64_t whole)
{
	g_array_sort(shares, compare_shares);
	for (guint index = 0; index < shares->len; index++) {
		const struct share *share = &g_array_index(shares, struct share, index);
		double percent = describe_percent(share->count, whole);
		g_autofree char *item =
			g_strdup_printf("%s %s %.0f%%", index ? "," : ":", share->name, percent);

		if (percent < KIND_PERCENT_MIN ||
		    screen_width(line->str) + screen_width(item) > SCREEN_COLUMNS)
			break;
		g_string_append(line, item);
	}
}

/* Fills in `kinds`, and returns a new array of the packages' shares. */
static GArray *count_kinds(const struct weighted_stacks *stacks, bool by_caller,
			   struct share kinds[CODE_KINDS])
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	GArray *packages = g_array_new(false, false, sizeof(struct share));

	for (enum code_kind kind = 0; kind < CODE_KINDS; kind++)
		kinds[kind] = (struct share){ kinds_title(kind), .kind = kind };
	for (guint index = 0; index < stacks->sums->len; index++) {
		const struct sample *sum = &g_array_index(stacks->sums, struct sample, index);
		struct stack_kind found = (by_caller ? kinds_of_caller : kinds_of_stack)(
			stacks->recording, sum->stack);
		struct share package = { found.frame ? found.frame->package : NULL,
					 .kind = found.kind };

		kinds[found.kind].count += sum->count;
		if (!package.name)
			continue;

		guint number = key_number(numbers, package.name);

		if (number == packages->len)
			g_array_append_val(packages, package);
		g_array_index(packages, struct share, number).count += sum->count;
	}
	return packages;
}

void sections_append_kinds(GString *line, const struct weighted_stacks *stacks)
{
	g_autoptr(GArray) kinds = g_array_new(false, false, sizeof(struct share));

	g_array_set_size(kinds, CODE_KINDS);
	g_array_unref(count_kinds(stacks, false, (struct share *)(void *)kinds->data));
	append_shares(line, kinds, stacks->whole);
}

bool sections_packages(struct screen *screen, const struct weighted_stacks *stacks)
{
	struct share kinds[CODE_KINDS];
	g_autoptr(GArray) packages = count_kinds(stacks, true, kinds);
	g_autoptr(GString) line = g_string_new("  By package");
	size_t empty = line->len;

	append_shares(line, packages, stacks->whole);
	if (line->len > empty)
		screen_line(screen, "%s", line->str);
	return line->len > empty;
}

void sections_kinds(struct screen *screen, const struct weighted_stacks *stacks)
{
	struct share kinds[CODE_KINDS];
	g_autoptr(GArray) packages = count_kinds(stacks, false, kinds);

	qsort(kinds, CODE_KINDS, sizeof(*kinds), compare_shares);
	for (const struct share *kind = kinds; kind < kinds + CODE_KINDS; kind++) {
		g_autofree char *figures = sections_figures(stacks, kind->count);
		g_autoptr(GString) line = g_string_append(g_string_new(figures), kind->name);
		g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct share));

		for (guint index = 0; index < packages->len; index++)
			if (g_array_index(packages, struct share, index).kind == kind->kind)
				g_array_append_val(parts,
						   g_array_index(packages, struct share, index));
		append_shares(line, parts, stacks->whole);
		if (describe_percent(kind->count, stacks->whole) >= KIND_PERCENT_MIN &&
		    screen_room(screen))
			screen_line(screen, "%s", line->str);
	}
}

bool sections_are_all_own(const struct weighted_stacks *stacks)
{
	for (guint index = 0; index < stacks->sums->len; index++)
		if (kinds_of_stack(stacks->recording,
				   g_array_index(stacks->sums, struct sample, index).stack)
			    .kind != KIND_OWN)
			return false;
	return true;
}
