#include "elf/table_names/table_names.h"

#include "elf/table_names/references.h"

/* Samples wait while a file is decoded. In a larger one, only listed functions get names. */
#define DECODED_MAX_BYTES (16UL << 20)
#define FUNCTIONS_MAX (1UL << 18)
#define JUMPS_MAX (1UL << 20)

/* A function of this size can only pass its arguments on, as after identical code folding. */
#define THUNK_MAX_BYTES 16

struct node {
	struct name_set names; /* of all that is known to reach the function */
	u32 last_jump; /* 1 + its index in `jumps`, or 0 */
	bool is_listed;
	bool is_exported;
};

struct named_function {
	const char *name; /* may be NULL */
	u32 candidates; /* 1 + their index in `shared`, or 0 */
	enum call_kind least_call; /* the name applies to this kind of call, and to later kinds */
};

struct table_names {
	struct functions *functions;
	struct named_function *named; /* for each function */
	size_t count;
	GStringChunk *strings;
	GArray *shared; /* of struct name_set */
};

struct jump {
	u32 to;
	u32 previous; /* from the same function, like `last_jump` */
};

struct graph {
	const struct functions *functions;
	struct node *nodes; /* for each function */
	size_t count;
	const struct binary *binary;
	const struct data_words *data;
	struct span code; /* from the first function to the end of the last */
	struct span offset_tables[2]; /* the GOT */
	struct span stubs[3]; /* the PLT */
	GArray *jumps;
	size_t current; /* the function that is being decoded */
};

static void clear_entry(void *entry)
{
	g_free(((struct table_entry *)entry)->name);
}

GArray *table_entries_new(void)
{
	GArray *entries = g_array_new(false, false, sizeof(struct table_entry));

	g_array_set_clear_func(entries, clear_entry);
	return entries;
}

void table_entries_add_exported(GArray *entries, const struct binary *binary,
				const struct exported_name *list)
{
	struct symbol symbol;

	for (; list->symbol; list++) {
		if (!binary_find_symbol(binary, SHT_DYNSYM, list->symbol, &symbol))
			continue;

		struct table_entry entry = { symbol.address, g_strdup(list->name) };

		g_array_append_val(entries, entry);
	}
}

static bool is_in(struct span span, u64 address)
{
	return address - span.address < span.size;
}

static struct node *node_starting_at(const struct graph *graph, u64 address)
{
	size_t index = functions_index(graph->functions, address);

	return index < graph->count && functions_code(graph->functions, index).address == address
		       ? &graph->nodes[index]
		       : NULL;
}

static void list_entries(struct graph *graph, const GArray *entries, GStringChunk *strings)
{
	for (guint index = 0; index < entries->len; index++) {
		const struct table_entry *entry =
			&g_array_index(entries, struct table_entry, index);
		struct node *node = node_starting_at(graph, entry->function);

		if (!node)
			continue;
		node->is_listed = true;
		name_set_add(&node->names,
			     entry->name ? g_string_chunk_insert_const(strings, entry->name)
					 : NULL);
	}
}

static void mark_exported(struct graph *graph)
{
	struct symbol_table symbols = binary_symbol_table(graph->binary, SHT_DYNSYM);

	for (size_t index = 0; index < MIN(symbols.count, FUNCTIONS_MAX); index++) {
		const Elf64_Sym *symbol = &symbols.entries[index];
		struct node *node = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
					    ? node_starting_at(graph, symbol->st_value)
					    : NULL;

		if (!node)
			continue;
		node->is_exported = true;
		/* Any function of another file may leave by a tail call to it. */
		if (!node->is_listed)
			name_set_add(&node->names, NULL);
	}
}

/* A function whose address is taken outside the tables can be called by anything. */
static void note_address(struct graph *graph, u64 address)
{
	struct node *node = is_in(graph->code, address) ? node_starting_at(graph, address) : NULL;

	if (node && !node->is_listed)
		name_set_add(&node->names, NULL);
}

static bool is_in_offset_table(const struct graph *graph, u64 address)
{
	return is_in(graph->offset_tables[0], address) || is_in(graph->offset_tables[1], address);
}

static bool is_in_plt(const struct graph *graph, u64 address)
{
	return is_in(graph->stubs[0], address) || is_in(graph->stubs[1], address) ||
	       is_in(graph->stubs[2], address);
}

static u64 word_at(const struct graph *graph, u64 address)
{
	const u64 *word = data_words_at(graph->data, address, 1);

	return word ? *word : 0;
}

static void add_jump(struct graph *graph, size_t from, size_t to)
{
	struct node *node = &graph->nodes[from];
	struct jump jump = { to, node->last_jump };

	if (graph->jumps->len == JUMPS_MAX ||
	    (jump.previous && g_array_index(graph->jumps, struct jump, jump.previous - 1).to == to))
		return;
	g_array_append_val(graph->jumps, jump);
	node->last_jump = graph->jumps->len;
}

static void note_jump(struct graph *graph, u64 target)
{
	const struct functions *functions = graph->functions;
	size_t to = functions_index(functions, target);

	if (!is_in(graph->code, target) || to == graph->count)
		return;
	add_jump(graph, graph->current, to);
	/* These are parts of one function, and a switch may enter either by its table alone. */
	if (functions_code(functions, to).address != target)
		add_jump(graph, to, graph->current);
}

static void on_reference(enum reference_kind kind, u64 target, void *context)
{
	struct graph *graph = context;

	if (kind == REFERENCE_OPERAND) {
		note_address(graph,
			     is_in_offset_table(graph, target) ? word_at(graph, target) : target);
	} else if (kind == REFERENCE_JUMP_THROUGH) {
		note_jump(graph, word_at(graph, target));
	} else if (kind == REFERENCE_JUMP) {
		/* A PLT counts as one function, which would join all its callers to all its
		 * targets. */
		note_jump(graph,
			  is_in_plt(graph, target)
				  ? word_at(graph, references_stub_slot(graph->binary, target))
				  : target);
	}
}

/* Returns false if the file is too large, so that some jumps are unknown. */
static bool decode_functions(struct graph *graph)
{
	u64 total = 0;

	for (size_t index = 0; index < graph->count; index++)
		total += MIN(functions_code(graph->functions, index).size, DECODED_MAX_BYTES + 1);
	if (total > DECODED_MAX_BYTES)
		return false;
	for (graph->current = 0; graph->current < graph->count; graph->current++) {
		struct span code = functions_code(graph->functions, graph->current);

		if (!is_in_plt(graph, code.address))
			references_list(graph->binary, code, on_reference, graph);
	}
	return graph->jumps->len < JUMPS_MAX;
}

static void note_addresses_in_data(struct graph *graph)
{
	for (size_t index = 0; index < graph->data->range_count; index++) {
		const struct data_range *range = &graph->data->ranges[index];

		for (size_t word = 0; word < range->count; word++)
			if (!is_in_offset_table(graph, range->address + word * sizeof(u64)))
				note_address(graph, range->words[word]);
	}
}

/*
 * A listed function keeps its own name when another jumps to it, as it would if that one called it.
 * A thunk, though, is the same function under a second name.
 */
static bool passes_names(const struct graph *graph, const struct node *from, const struct node *to)
{
	return !to->is_listed ||
	       (from->is_listed && !from->names.is_open &&
		functions_code(graph->functions, from - graph->nodes).size <= THUNK_MAX_BYTES);
}

static void spread_names(const struct graph *graph)
{
	g_autoptr(GPtrArray) changed = g_ptr_array_new();

	for (size_t index = 0; index < graph->count; index++)
		g_ptr_array_add(changed, &graph->nodes[index]);
	while (changed->len) {
		const struct node *from = g_ptr_array_remove_index(changed, changed->len - 1);

		for (u32 next = from->last_jump; next;) {
			struct jump jump = g_array_index(graph->jumps, struct jump, next - 1);
			struct node *to = &graph->nodes[jump.to];

			next = jump.previous;
			if (!passes_names(graph, from, to))
				continue;
			if (name_set_merge(&to->names, &from->names))
				g_ptr_array_add(changed, to);
		}
	}
}

static struct span section_span(const struct binary *binary, const char *name)
{
	GElf_Shdr header;

	return binary_section(binary, name, &header)
		       ? (struct span){ header.sh_addr, header.sh_size }
		       : (struct span){ 0 };
}

static void name_functions(struct table_names *names, struct graph *graph, const GArray *entries)
{
	list_entries(graph, entries, names->strings);
	mark_exported(graph);
	if (graph->data) {
		/* The data and the code are not resident together. */
		note_addresses_in_data(graph);
		binary_release_pages(graph->binary);
		if (decode_functions(graph))
			spread_names(graph);
		binary_release_pages(graph->binary);
	}
	for (size_t index = 0; index < graph->count; index++) {
		const struct node *node = &graph->nodes[index];
		struct named_function *named = &names->named[index];

		named->name = name_set_describe(&node->names, names->strings);
		if (node->names.count > 1 && !node->names.is_open) {
			g_array_append_val(names->shared, node->names);
			named->candidates = names->shared->len;
		}
		/* Native code calls an exported function directly for ends of its own. */
		named->least_call = !node->is_listed	? CALL_BY_POINTER
				    : node->is_exported ? CALL_FROM_LOOP
							: CALL_DIRECT;
	}
}

struct table_names *table_names_new(const struct binary *binary, struct functions *functions,
				    const struct data_words *data, const GArray *entries)
{
	size_t count = functions_count(functions);

	if (!entries->len || !count || count > FUNCTIONS_MAX) {
		functions_free(functions);
		return NULL;
	}

	struct table_names names = { functions, g_new0(struct named_function, count), count,
				     g_string_chunk_new(PAGE_BYTES),
				     g_array_new(false, false, sizeof(struct name_set)) };
	g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(struct jump));
	g_autofree struct node *nodes = g_new0(struct node, count);
	struct span first = functions_code(functions, 0),
		    last = functions_code(functions, count - 1);
	struct graph graph = {
		.functions = functions,
		.nodes = nodes,
		.count = count,
		.binary = binary,
		.data = data,
		.code = { first.address, last.address + last.size - first.address },
		.offset_tables = { section_span(binary, ".got"), section_span(binary, ".got.plt") },
		.stubs = { section_span(binary, ".plt"), section_span(binary, ".plt.sec"),
			   section_span(binary, ".plt.got") },
		.jumps = jumps,
	};

	name_functions(&names, &graph, entries);
	return g_memdup2(&names, sizeof(names));
}

void table_names_free(struct table_names *names)
{
	if (!names)
		return;
	functions_free(names->functions);
	g_string_chunk_free(names->strings);
	g_array_unref(names->shared);
	g_free(names->named);
	g_free(names);
}

struct table_name table_names_find(const struct table_names *names, u64 address,
				   enum call_kind call)
{
	size_t index = names ? functions_index(names->functions, address) : 0;

	if (!names || index >= names->count ||
	    !is_in(functions_code(names->functions, index), address) ||
	    call < names->named[index].least_call)
		return (struct table_name){ 0 };

	const struct named_function *named = &names->named[index];

	return (struct table_name){ named->name,
				    named->candidates
					    ? &g_array_index(names->shared, struct name_set,
							     named->candidates - 1)
					    : NULL };
}
