/* The summary of a profile. */
#include "format/output/describe.h"
#include "format/summary/summaries.h"
#include "recording/transform/sums.h"

#define OWN_LINES 6
#define TREE_ROWS 14

void summary_of_profile(struct screen *screen, const struct recording *recording)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_ALL_THREADS });
	struct weighted_stacks stacks = { recording, sums, recording->reported };
	g_autoptr(OwnLines) lines = sections_count_lines(&stacks);
	g_autofree char *totals = describe_totals(recording);

	screen_heading(screen, "%s", describe_title(recording));
	screen_line(screen, "%s", totals);
	sections_alerts(screen, recording);
	screen_heading(screen, "Where the time went");
	sections_kinds(screen, &stacks);
	sections_own_lines(screen, &stacks, lines, "Hottest own lines", OWN_LINES);
	sections_call_tree(screen, &stacks, VIEW_OWN, "Own calls", TREE_ROWS);
	sections_functions(screen, &stacks, VIEW_OWN, "Outside own code", 4);
}
