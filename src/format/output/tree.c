#include "format/output/tree.h"

#include <stdlib.h>

#include "recording/intern/keys.h"
#include "recording/pair.h"

/* The combinations of a place's `of_waker` and `in_own_view`. */
#define ROLES 4

/* tests/test_page.py checks that these colours are distinct under each kind of colour blindness. */
static const struct layer_style layer_styles[LAYERS] = {
	[LAYER_NATIVE] = { "native", "Native", "#f3e08a" },
	[LAYER_KERNEL] = { "kernel", "Kernel", "#e98436" },
	[LAYER_GC] = { "gc", "GC", "#6be5d3" },
	[LAYER_GIL] = { "gil", "Global lock", "#c79bf2" }, /* or the languages' names for it */
	[LAYER_SCRIPT] = { "script", "Script", "#7caff8", true },
	[LAYER_INTERPRETER] = { "interpreter", "Interpreter", "#b3ad8f" },
	[LAYER_THREAD] = { "threads", "Thread names", "#c9ced6" },
	[LAYER_MARKER] = { "marker", "Markers", "#e9e9ec" },
	[LAYER_WAKER] = { "waker", "Wakers", "#d5e8c8" },
};

static void clear_place(void *place)
{
	g_free(((struct place *)place)->label);
}

/* The index of `language` in `tree->languages`, or that array's length if it is absent. */
static guint find_language(const struct tree *tree, const struct language *language)
{
	guint index = 0;

	while (index < tree->languages->len &&
	       !language_equal(tree->languages->pdata[index], language))
		index++;
	return index;
}

static void add_lock_name(struct tree *tree, const char *name)
{
	g_auto(GStrv) names = g_strsplit(tree->lock_title->str, "/", 0);

	if (!name || g_strv_contains((const char *const *)names, name))
		return;
	g_string_append_printf(tree->lock_title, "%s%s", tree->lock_title->len ? "/" : "", name);
	g_array_index(tree->styles, struct layer_style, tree->languages->len + LAYER_GIL).title =
		tree->lock_title->str;
}

static void add_language(struct tree *tree, const struct language *language)
{
	struct layer_style style = { language->name, language->title, language->color, true };

	if (find_language(tree, language) < tree->languages->len)
		return;
	g_array_insert_val(tree->styles, tree->languages->len, style);
	g_ptr_array_add(tree->languages, (void *)language);
}

guint tree_style_index(const struct tree *tree, const struct place *place)
{
	if (place->layer == LAYER_SCRIPT && place->frame.language)
		return find_language(tree, place->frame.language);
	return tree->languages->len + place->layer;
}

guint tree_drawn_style_index(const struct tree *tree, const struct place *place)
{
	return place->of_waker ? tree->languages->len + LAYER_WAKER : tree_style_index(tree, place);
}

struct tree *tree_new(const struct view *view, unsigned int flags)
{
	struct tree tree = {
		.nodes = g_array_new(false, true, sizeof(struct node)),
		.places = g_array_new(false, false, sizeof(struct place)),
		.styles = g_array_new(false, false, sizeof(struct layer_style)),
		.languages = g_ptr_array_new(),
		.lock_title = g_string_new(NULL),
		.view = *view,
		.flags = flags,
		.place_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.node_ids = pair_table_new(),
		.leaves = pair_table_new(),
		.frames = g_array_new(false, false, sizeof(uint32_t)),
		.own_frames = g_array_new(false, false, sizeof(uint32_t)),
		.last_path = g_array_new(false, true, sizeof(uint32_t)),
	};

	/* Colour already shows what annotations such as "_[k]" would. */
	tree.view.annotated = false;
	g_array_set_clear_func(tree.places, clear_place);
	g_array_set_size(tree.nodes, TREE_ROOT + 1);
	g_array_append_vals(tree.styles, layer_styles, LAYERS);
	for (size_t index = 0; languages[index]; index++)
		add_language(&tree, languages[index]);
	return g_memdup2(&tree, sizeof(tree));
}

void tree_free(struct tree *tree)
{
	g_array_unref(tree->nodes);
	g_array_unref(tree->places);
	g_array_unref(tree->styles);
	g_ptr_array_unref(tree->languages);
	g_string_free(tree->lock_title, true);
	g_hash_table_unref(tree->place_ids);
	g_hash_table_unref(tree->node_ids);
	g_hash_table_unref(tree->leaves);
	g_array_unref(tree->frames);
	g_array_unref(tree->own_frames);
	g_array_unref(tree->last_path);
	g_free(tree->thread_places);
	g_free(tree->frame_places);
	thread_groups_free(tree->thread_groups);
	g_free(tree);
}

void tree_begin(struct tree *tree, const struct recording *recording)
{
	g_free(tree->thread_places);
	g_free(tree->frame_places);
	g_hash_table_remove_all(tree->leaves);
	tree->recording = recording;
	for (guint index = 0; index < recording->languages->len; index++) {
		const struct language *language = recording->languages->pdata[index];

		add_language(tree, language);
		add_lock_name(tree, language->lock_name);
	}
	thread_groups_free(tree->thread_groups);
	tree->thread_groups = thread_groups_new(recording);
	tree->thread_places = g_new0(uint32_t, recording->threads->len);
	tree->frame_places = g_new0(uint32_t, (size_t)recording->frames->len * LAYERS * ROLES);
}

/* `place` has no label yet. */
static uint32_t add_place(struct tree *tree, struct place place)
{
	const struct frame *frame = &place.frame;
	g_autoptr(GString) label = g_string_new(NULL);
	GString *key = g_string_new(NULL);

	label_append(&tree->view, frame, "", label);
	g_string_printf(key, "%d %s %d %d\n%s\n%s", place.layer,
			frame->language ? frame->language->name : "", place.of_waker,
			frame->kind == FRAME_MARKER ? frame->flags : 0, frame->module ?: "",
			label->str);
	if (tree->flags & TREE_UNFILTERED)
		g_string_append_printf(key, "\n%d %d %d %d\n%s\n%s", place.in_own_view,
				       frame->origin, frame->is_own, frame->is_hidden,
				       frame->path ?: "", frame->plain_name ?: "");

	uint32_t id = key_number_take(tree->place_ids, g_string_free(key, false));

	if (id == tree->places->len) {
		place.label = g_strdup(label->str);
		if (tree->view.no_lines)
			place.frame.line = 0;
		g_array_append_val(tree->places, place);
	}
	return id;
}

static uint32_t add_marker(struct tree *tree, const struct frame *frame, enum layer layer)
{
	return add_place(tree, (struct place){ .frame = *frame, .layer = layer });
}

static uint32_t child_of(struct tree *tree, uint32_t parent, uint32_t place)
{
	uint32_t depth = tree_node(tree, parent)->depth;

	if (tree->last_path->len <= depth)
		g_array_set_size(tree->last_path, depth + 1);

	/* Consecutive stacks mostly share their callers, so try the last path first. */
	uint32_t *last = &g_array_index(tree->last_path, uint32_t, depth);

	if (*last && tree_node(tree, *last)->parent == parent &&
	    tree_node(tree, *last)->place == place)
		return *last;
	*last = GPOINTER_TO_UINT(g_hash_table_lookup(tree->node_ids, pair_key(parent, place)));
	if (!*last) {
		struct node node = { parent, place, depth + 1 };

		*last = tree->nodes->len;
		g_array_append_val(tree->nodes, node);
		g_hash_table_insert(tree->node_ids, pair_key(parent, place),
				    GUINT_TO_POINTER(*last));
	}
	return *last;
}

/* `native_layer` is the layer of native code below the frames seen so far, and is updated. */
static enum layer layer_of(const struct frame *frame, enum layer *native_layer)
{
	if (frame->kind == FRAME_NATIVE)
		return *native_layer;
	if (frame->kind == FRAME_KERNEL)
		return LAYER_KERNEL;
	*native_layer = LAYER_NATIVE;
	if (frame->kind != FRAME_MARKER)
		return LAYER_SCRIPT;
	if (g_str_equal(frame->name, FRAME_NAME_GC))
		return *native_layer = LAYER_GC;
	if (g_str_equal(frame->name, FRAME_NAME_GIL))
		return *native_layer = LAYER_GIL;
	return LAYER_MARKER;
}

static uint32_t add_stack(struct tree *tree, uint32_t node, uint32_t stack)
{
	enum layer native_layer = LAYER_NATIVE;
	guint own_seen = 0;

	if (tree->flags & TREE_UNFILTERED) {
		view_unfiltered_stack(tree->recording, stack, tree->frames);
		view_stack(&(struct view){ VIEW_OWN }, tree->recording, stack, tree->own_frames);
	} else {
		view_stack(&tree->view, tree->recording, stack, tree->frames);
	}

	guint own_count = view_find_waker(tree->recording, tree->frames);

	if (!own_count && tree->flags & TREE_NO_EMPTY)
		node = child_of(tree, node, add_marker(tree, &view_no_frames, LAYER_MARKER));

	g_autofree bool *is_interpreter =
		view_mark_interpreter_frames(tree->recording, tree->frames);

	for (guint index = 0; index < tree->frames->len; index++) {
		uint32_t id = g_array_index(tree->frames, uint32_t, index);
		const struct frame *frame = recording_frame(tree->recording, id);
		enum layer layer = layer_of(frame, &native_layer);

		if (tree->flags & TREE_UNFILTERED && is_interpreter[index])
			layer = LAYER_INTERPRETER;

		bool of_waker = index >= own_count;
		/* The own view's frames are a subsequence of these. */
		bool in_own_view = own_seen < tree->own_frames->len &&
				   g_array_index(tree->own_frames, uint32_t, own_seen) == id;
		uint32_t *place = &tree->frame_places[((size_t)id * LAYERS + layer) * ROLES +
						      (of_waker << 1 | in_own_view)];

		own_seen += in_own_view;
		if (!*place)
			*place = 1 + add_place(tree, (struct place){ NULL, *frame, layer, of_waker,
								     in_own_view });
		node = child_of(tree, node, *place - 1);
	}
	return node;
}

/* 1 + the place of a thread's name, or 0 if stacks do not start with it. */
static uint32_t thread_place(struct tree *tree, const char *name)
{
	struct frame frame = { .name = name, .kind = FRAME_MARKER };

	return name[0] && tree->flags & TREE_THREADS ? add_marker(tree, &frame, LAYER_THREAD) + 1
						     : 0;
}

static uint32_t add_below(struct tree *tree, uint32_t place, uint32_t stack)
{
	void *key = pair_key(place, stack), *node;

	if (!g_hash_table_lookup_extended(tree->leaves, key, NULL, &node)) {
		uint32_t root = place ? child_of(tree, TREE_ROOT, place - 1) : TREE_ROOT;

		node = GUINT_TO_POINTER(add_stack(tree, root, stack));
		g_hash_table_insert(tree->leaves, key, node);
	}
	return GPOINTER_TO_UINT(node);
}

uint32_t tree_add(struct tree *tree, const struct sample *sample)
{
	uint32_t *place = &tree->thread_places[sample->thread];

	*place = *place
			 ?: thread_place(tree,
					 thread_groups_name(tree->thread_groups, sample->thread));
	return add_below(tree, *place, sample->stack);
}

uint32_t tree_add_stack(struct tree *tree, const char *thread_name, uint32_t stack)
{
	return add_below(tree, thread_place(tree, thread_name), stack);
}

uint32_t tree_own_node(const struct tree *tree, uint32_t node)
{
	while (node != TREE_ROOT && tree_place(tree, tree_node(tree, node)->place)->of_waker)
		node = tree_node(tree, node)->parent;
	return node;
}

static int compare_siblings(const void *one, const void *other, void *pointer)
{
	const struct tree *tree = pointer;
	const struct place *first =
		tree_place(tree, tree_node(tree, *(const uint32_t *)one)->place);
	const struct place *second =
		tree_place(tree, tree_node(tree, *(const uint32_t *)other)->place);

	return strverscmp(first->label, second->label);
}

uint32_t *tree_order(const struct tree *tree)
{
	guint count = tree->nodes->len;
	/* The children of `id` are children[starts[id]] up to children[starts[id + 1]]. */
	g_autofree uint32_t *starts = g_new0(uint32_t, count + 1);
	g_autofree uint32_t *children = g_new0(uint32_t, count);
	g_autofree uint32_t *pending = g_new(uint32_t, count);
	uint32_t *order = g_new(uint32_t, count);
	guint done = 0, waiting = 0;

	for (uint32_t id = TREE_ROOT + 1; id < count; id++)
		starts[tree_node(tree, id)->parent]++;
	for (uint32_t id = 0; id < count; id++)
		starts[id + 1] += starts[id];
	for (uint32_t id = TREE_ROOT + 1; id < count; id++)
		children[--starts[tree_node(tree, id)->parent]] = id;
	pending[waiting++] = TREE_ROOT;
	while (waiting) {
		uint32_t id = order[done++] = pending[--waiting];

		qsort_r(children + starts[id], starts[id + 1] - starts[id], sizeof(*children),
			compare_siblings, (void *)tree);
		for (uint32_t at = starts[id + 1]; at > starts[id];)
			pending[waiting++] = children[--at];
	}
	return order;
}
