/* The section of a summary that shows who calls whom. A recursive call merges with its first. */
#include "format/output/describe.h"
#include "format/summary/sections.h"
#include "recording/intern/keys.h"
#include "recording/pair.h"

#define ROOT 0
#define NODE_PERCENT_MIN 2.0
/* A call that passes this much on to one callee is a link of a chain, and long chains are cut. */
#define CHAIN_PERCENT 95.0
#define CHAIN_LINKS_SHOWN 3
#define INDENT_LEVELS_MAX 12
#define LOCATION_COLUMNS 32

struct node {
	/* The key. Strings are interned. */
	const char *name, *file;
	uint64_t parent;

	guint number;
	uint64_t count;
	uint32_t line; /* the one with the greatest count */
	uint64_t line_count;
	uint64_t last_stack;
	GPtrArray *children;
};

DEFINE_KEY(node, offsetof(struct node, number))

struct call_tree {
	const struct weighted_stacks *stacks;
	struct view view;
	GPtrArray *nodes;
	GHashTable *by_key;
	GHashTable *line_counts; /* (node, line) -> count */
};

static void free_node(void *node)
{
	g_ptr_array_unref(((struct node *)node)->children);
	g_free(node);
}

static struct node *add_node(struct call_tree *tree, struct node key)
{
	key.number = tree->nodes->len;
	key.children = g_ptr_array_new();
	g_ptr_array_add(tree->nodes, g_memdup2(&key, sizeof(key)));
	return tree->nodes->pdata[key.number];
}

static struct node *enter(struct call_tree *tree, struct node *caller, const struct frame *frame)
{
	struct node key = { view_frame_name(&tree->view, frame), frame_plain_file(frame),
			    caller->number };
	struct node *node = g_hash_table_lookup(tree->by_key, &key);

	for (struct node *above = caller; !node && above->number != ROOT;
	     above = tree->nodes->pdata[above->parent])
		if (above->name == key.name && above->file == key.file)
			node = above;
	if (!node) {
		node = add_node(tree, key);
		g_hash_table_add(tree->by_key, node);
		g_ptr_array_add(caller->children, node);
	}
	return node;
}

static void count_line(struct call_tree *tree, struct node *node, uint32_t line, uint64_t count)
{
	void *key = pair_key(node->number, line);

	count += GPOINTER_TO_SIZE(g_hash_table_lookup(tree->line_counts, key));
	g_hash_table_insert(tree->line_counts, key, GSIZE_TO_POINTER(count));
	if (count > node->line_count) {
		node->line = line;
		node->line_count = count;
	}
}

static void add_stacks(struct call_tree *tree)
{
	const struct recording *recording = tree->stacks->recording;
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));

	for (guint index = 0; index < tree->stacks->sums->len; index++) {
		const struct sample *sum = &g_array_index(tree->stacks->sums, struct sample, index);
		struct node *node = tree->nodes->pdata[ROOT];

		view_stack(&tree->view, recording, view_own_stack(recording, sum->stack), ids);
		for (guint at = 0; at < ids->len; at++) {
			const struct frame *frame =
				recording_frame(recording, g_array_index(ids, uint32_t, at));

			if (tree->view.frames == VIEW_OWN && !frame->is_own)
				continue;
			node = enter(tree, node, frame);
			if (node->last_stack == index + 1)
				continue;
			node->last_stack = index + 1;
			node->count += sum->count;
			count_line(tree, node, frame->line, sum->count);
		}
	}
}

static int compare_nodes(const void *one_pointer, const void *other_pointer)
{
	const struct node *one = *(void *const *)one_pointer;
	const struct node *other = *(void *const *)other_pointer;

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return strcmp(one->name, other->name);
}

/* The callee that gets nearly all of the node's count, or NULL. */
static const struct node *next_link(const struct node *node)
{
	const struct node *child = node->children->len ? node->children->pdata[0] : NULL;

	return child && describe_percent(child->count, node->count) >= CHAIN_PERCENT ? child : NULL;
}

static char *format_row(const struct call_tree *tree, const struct node *node, int depth,
			bool skips)
{
	g_autofree char *figures =
		g_strdup_printf(" %5.1f%%  ", describe_percent(node->count, tree->stacks->whole));
	g_autofree char *location = sections_location(node->file, node->line, LOCATION_COLUMNS);
	g_autofree char *lead = g_strdup_printf(
		"%s%*s%s", figures, 2 * MIN(depth, INDENT_LEVELS_MAX), "", skips ? "... " : "");
	int room = SCREEN_COLUMNS - screen_width(lead) - screen_width(location) - 2;
	g_autofree char *name = sections_function(node->name, room);

	return g_strdup_printf("%s%s  %s", lead, name, location);
}

/* Stops once `rows` has more than `limit`, which also bounds the recursion. */
static void list_rows(const struct call_tree *tree, const struct node *caller, int depth,
		      double percent_min, guint limit, GPtrArray *rows)
{
	for (guint index = 0; index < caller->children->len && rows->len <= limit; index++) {
		const struct node *node = caller->children->pdata[index], *last = node;
		int links = 1;

		if (describe_percent(node->count, tree->stacks->whole) < percent_min)
			break;
		for (; next_link(last); links++)
			last = next_link(last);
		g_ptr_array_add(rows, format_row(tree, node, depth, false));
		if (links > CHAIN_LINKS_SHOWN) {
			g_ptr_array_add(rows, format_row(tree, last, depth + 1, true));
			list_rows(tree, last, depth + 2, percent_min, limit, rows);
		} else {
			list_rows(tree, node, depth + 1, percent_min, limit, rows);
		}
	}
}

void sections_call_tree(struct screen *screen, const struct weighted_stacks *stacks,
			enum view_frames view, const char *heading, int limit)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(free_node);
	g_autoptr(GHashTable) by_key = g_hash_table_new(node_hash, node_equal);
	g_autoptr(GHashTable) line_counts = pair_table_new();
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
	struct call_tree tree = { stacks, { .frames = view }, nodes, by_key, line_counts };
	const struct node *root = add_node(&tree, (struct node){ 0 });
	double percent_min = NODE_PERCENT_MIN;

	limit = MIN(limit, screen_room(screen) - 2);
	if (limit < 2)
		return;
	add_stacks(&tree);
	for (guint index = 0; index < nodes->len; index++)
		g_ptr_array_sort(((struct node *)nodes->pdata[index])->children, compare_nodes);
	do {
		g_ptr_array_set_size(rows, 0);
		list_rows(&tree, root, 0, percent_min, limit, rows);
		percent_min *= 1.1;
	} while (rows->len > (guint)limit && percent_min < 100);
	/* One function is no tree, and the lines above have named it. */
	if (rows->len < 2)
		return;
	screen_heading(screen, "%s", heading);
	for (guint index = 0; index < MIN(rows->len, (guint)limit); index++)
		screen_line(screen, "%s", (const char *)rows->pdata[index]);
}
