/* The call tree that flame graphs draw: a view's stacks, merged where their labels are equal. */
#pragma once

#include "recording/text/label.h"
#include "recording/text/thread_groups.h"

enum layer {
	LAYER_NATIVE,
	LAYER_KERNEL,
	LAYER_GC, /* the [gc] marker, and the native code below it */
	LAYER_GIL, /* the [gil] marker, and the native code below it */
	LAYER_SCRIPT, /* each known language has a style of its own within it */
	LAYER_INTERPRETER, /* what the mixed view hides; only with TREE_UNFILTERED */
	LAYER_THREAD,
	LAYER_MARKER,
	LAYER_WAKER, /* only a style: see `of_waker` */
	LAYERS,
};

struct layer_style {
	const char *id;
	const char *title;
	const char *colour; /* a background for dark text, in the light and the dark theme */
	bool is_script;
};

/* All frames with the same label in the same layer, much like a pprof Location. */
struct place {
	char *label;
	struct frame frame; /* a representative frame; its recording owns the strings */
	enum layer layer;
	bool of_waker; /* a waker's marker, or a frame after it */
	bool in_own_view; /* the `own` view keeps the frame here; only with TREE_UNFILTERED */
};

#define TREE_ROOT 0

/* A parent comes before its children. */
struct node {
	uint32_t parent;
	uint32_t place; /* none for the root */
	uint32_t depth;
};

enum tree_flags {
	TREE_THREADS = 1 << 0, /* stacks start with thread_groups_name() */
	/* For the page, which applies views itself: keeps all frames, and their details distinct.
	 */
	TREE_UNFILTERED = 1 << 1,
	TREE_NO_EMPTY = 1 << 2, /* a stack with nothing to show gets view_no_frames */
};

struct tree {
	GArray *nodes;
	GArray *places;
	/*
	 * Of struct layer_style: this build's languages, any others of the recordings, and then one
	 * for each enum layer. tree_begin() changes it.
	 */
	GArray *styles;

	/* Private. */
	struct view view;
	unsigned int flags;
	GPtrArray *languages; /* as in `styles` */
	GString *lock_title;
	GHashTable *place_ids, *node_ids;
	const struct recording *recording;
	struct thread_groups *thread_groups;
	GHashTable *leaves; /* (thread's place, stack) -> node */
	uint32_t *thread_places, *frame_places; /* 1 + the place, once known */
	GArray *frames, *own_frames, *last_path;
};

struct tree *tree_new(const struct view *view, unsigned int flags);
void tree_free(struct tree *tree);

/* Selects the recording whose samples are added next. It must outlive the tree. */
void tree_begin(struct tree *tree, const struct recording *recording);

/* Adds a sample's stack and returns its leaf node. Fastest when called in order of stack id. */
uint32_t tree_add(struct tree *tree, const struct sample *sample);

/* The same for a stack without a sample. `thread_name` may be empty. */
uint32_t tree_add_stack(struct tree *tree, const char *thread_name, uint32_t stack);

/* The node at which the waiter's own frames end: `node` itself, unless it is a waker's. */
uint32_t tree_own_node(const struct tree *tree, uint32_t node);

/* All node ids in preorder, with siblings sorted by label. The caller frees the array. */
uint32_t *tree_order(const struct tree *tree);

static inline const struct node *tree_node(const struct tree *tree, uint32_t id)
{
	return &g_array_index(tree->nodes, struct node, id);
}

static inline const struct place *tree_place(const struct tree *tree, uint32_t id)
{
	return &g_array_index(tree->places, struct place, id);
}

/* The index in `styles` of a place's layer. */
guint tree_style_index(const struct tree *tree, const struct place *place);

/* The same, but a waker's frames get the style of LAYER_WAKER, in which they are drawn. */
guint tree_drawn_style_index(const struct tree *tree, const struct place *place);

static inline const struct layer_style *tree_style(const struct tree *tree, guint index)
{
	return &g_array_index(tree->styles, struct layer_style, index);
}
