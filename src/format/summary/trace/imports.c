/* The part of a trace's summary that is about imports. Those of all processes are added up. */
#include "format/output/describe.h"
#include "format/summary/trace/parts.h"
#include "format/summary_tables/summary_tables.h"
#include "recording/intern/keys.h"

#define TREE_ROWS 20
#define MODULES 6
#define LEVELS 4
#define ROW_PERCENT_MIN 2.0
#define NO_PARENT G_MAXUINT

struct module {
	const char *name;
	int64_t total_ns, self_ns;
	guint number, parent; /* in the tree */
};

static struct module *module_for(GArray *modules, GHashTable *numbers, guint parent,
				 const char *name)
{
	guint number = key_number_take(numbers, g_strdup_printf("%u %s", parent, name));

	if (number == modules->len)
		g_array_append_vals(modules, &(struct module){ name, 0, 0, number, parent }, 1);
	return &g_array_index(modules, struct module, number);
}

/* As a tree of up to LEVELS, or else each module once. The greatest time is first. */
static GArray *sum_modules(const GArray *imports, bool as_tree)
{
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) modules = g_array_new(false, false, sizeof(struct module));
	guint open[LEVELS];
	int64_t depth = 0;

	for (guint index = 0; index < imports->len; index++) {
		const struct import_row *row = &g_array_index(imports, struct import_row, index);

		if (as_tree && row->depth >= LEVELS)
			continue;
		/* A filter may have left out the import that caused this one. */
		depth = as_tree ? MIN(depth, row->depth) : 0;

		struct module *module = module_for(
			modules, numbers, depth ? open[depth - 1] : NO_PARENT, row->module);

		module->total_ns = summary_sum(module->total_ns, row->total_ns);
		module->self_ns = summary_sum(module->self_ns, row->self_ns);
		open[depth++] = module->number;
	}
	return summary_sorted(modules, as_tree ? offsetof(struct module, total_ns)
					       : offsetof(struct module, self_ns));
}

static void write_module(struct screen *screen, const struct weighted_stacks *whole,
			 int64_t time_ns, int depth, const char *name)
{
	g_autofree char *lead = sections_figures(whole, time_ns);
	g_autofree char *cut =
		screen_cut_start(name, SCREEN_COLUMNS - screen_width(lead) - 2 * depth);

	screen_line(screen, "%s%*s%s", lead, 2 * depth, "", cut);
}

/* An import takes as long as any that it causes, so the first `count` still form a tree. */
static void write_tree(struct screen *screen, const struct weighted_stacks *whole,
		       const struct module *modules, guint count, guint parent, int depth)
{
	for (const struct module *module = modules; module < modules + count; module++) {
		if (module->parent != parent)
			continue;
		write_module(screen, whole, module->total_ns, depth, module->name);
		write_tree(screen, whole, modules, count, module->number, depth + 1);
	}
}

struct trace_finding trace_imports(struct screen *screen, const struct recording *recording)
{
	const GArray *imports = recording->trace.tables[TABLE_IMPORTS];
	g_autoptr(GArray) tree = sum_modules(imports, true), flat = sum_modules(imports, false);
	const struct module *modules = (const void *)tree->data;
	struct weighted_stacks whole = { recording };
	guint count = 0;

	if (!tree->len) {
		screen_heading(screen, "Nothing was imported.");
		return (struct trace_finding){ g_strdup("Imports:     none") };
	}
	for (guint index = 0; index < tree->len; index++)
		if (modules[index].parent == NO_PARENT)
			whole.whole = summary_sum((int64_t)whole.whole, modules[index].total_ns);

	g_autofree char *total = amount_duration((int64_t)whole.whole);
	g_autofree char *share =
		amount_share(MIN(modules->total_ns, (int64_t)whole.whole), whole.whole);
	g_autofree char *name = screen_cut_start(modules->name, 40);
	g_autofree char *heading =
		g_strdup_printf("Imports took %s. Each is under the one that caused it", total);

	if (entries_begin(screen, 0, 1, heading)) {
		guint limit = MIN(entries_limit(screen, TREE_ROWS), (guint)screen_room(screen));

		while (count < MIN(tree->len, limit) &&
		       (!count ||
			describe_percent(modules[count].total_ns, whole.whole) >= ROW_PERCENT_MIN))
			count++;
		write_tree(screen, &whole, modules, count, NO_PARENT, 0);
	}
	for (guint index = 0;
	     flat->len > 1 && index < MIN(flat->len, entries_limit(screen, MODULES)) &&
	     entries_begin(screen, index, index ? 1 : 2, "Modules, without what they import");
	     index++) {
		const struct module *module = &g_array_index(flat, struct module, index);

		write_module(screen, &whole, module->self_ns, 0, module->name);
	}
	return (struct trace_finding){ g_strdup_printf("Imports:     %s, %s of it for %s", total,
						       share, name) };
}
