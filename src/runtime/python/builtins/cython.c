#include "runtime/python/builtins/cython.h"

#include <stdlib.h>
#include <string.h>

#include "elf/table_names/references.h"
#include "runtime/python/builtins/tables.h"

#define FUSED_PREFIX "__pyx_fuse_"
#define DIGITS "0123456789"
#define DECODED_MAX_BYTES (16UL << 20)
#define CALLEES_MAX 64

const char *cython_unfused(const char *name)
{
	if (!g_str_has_prefix(name, FUSED_PREFIX))
		return name;
	/* An index for each fused type: "__pyx_fuse_0_1name". */
	name += strlen(FUSED_PREFIX);
	name += strspn(name, DIGITS);
	while (name[0] == '_' && g_ascii_isdigit(name[1]))
		name += 1 + strspn(name + 1, DIGITS);
	return name;
}

/* How a kind of symbol goes on after its scopes, each of which is a length, a name and "_". */
enum counter {
	COUNTER_NEVER,
	COUNTER_ALWAYS, /* a number that makes the symbol unique comes before the name */
	COUNTER_UNLESS_FIRST,
};

static const struct {
	const char *prefix;
	enum counter counter;
} symbol_kinds[] = {
	{ "__pyx_pw_", COUNTER_ALWAYS }, /* the wrapper of a def function */
	{ "__pyx_pf_", COUNTER_UNLESS_FIRST }, /* its body */
	{ "__pyx_gb_", COUNTER_ALWAYS }, /* a generator's body */
	{ "__pyx_f_", COUNTER_NEVER }, /* a cdef function */
	{ "__pyx_getprop_", COUNTER_NEVER },   { "__pyx_setprop_", COUNTER_NEVER },
	{ "__pyx_tp_new_", COUNTER_NEVER },
};

/*
 * Appends the scopes and the name. "4load_data" can be `data` in a scope, or `load_data` after a
 * counter. Where both are possible the underscore stays, which misnames neither.
 */
static bool append_scopes(GString *name, const char *rest, enum counter counter)
{
	while (g_ascii_isdigit(*rest)) {
		char *text;
		size_t length = strtoul(rest, &text, 10);
		bool fits = length < strlen(text) && text[length] == '_' && text[length + 1];
		bool is_scope = fits && (!name->len || counter == COUNTER_NEVER ||
					 g_ascii_isdigit(text[length + 1]));

		/* The first method of a class. */
		if (fits && counter == COUNTER_UNLESS_FIRST)
			is_scope |= g_ascii_isupper(text[text[0] == '_']) ||
				    g_str_has_prefix(text + length, "___");
		if (!is_scope) {
			rest = text;
			break;
		}
		g_string_append_len(name, text, (gssize)length);
		g_string_append_c(name, '.');
		rest = text + length + 1;
	}
	if (!name->len || !*rest)
		return false;
	g_string_append(name, cython_unfused(rest));
	return true;
}

char *cython_demangle(const char *symbol)
{
	if (!g_str_has_prefix(symbol, "__pyx_"))
		return NULL;

	/* As C++, a symbol has its parameters. */
	g_autofree char *bare = g_strndup(symbol, strcspn(symbol, "("));
	const char *unfused = cython_unfused(bare);

	for (size_t index = 0; index < G_N_ELEMENTS(symbol_kinds); index++) {
		if (!g_str_has_prefix(unfused, symbol_kinds[index].prefix))
			continue;

		GString *name = g_string_new(NULL);
		bool is_whole = append_scopes(name, unfused + strlen(symbol_kinds[index].prefix),
					      symbol_kinds[index].counter);

		return g_string_free(name, !is_whole);
	}
	return NULL;
}

struct search {
	struct cython_module *module;
	const char *method;
	char found[PYTHON_NAME_MAX_BYTES];
	bool is_ambiguous;
	/* The function, and then those that it jumps to or calls. */
	size_t functions[1 + CALLEES_MAX];
	size_t count;
	bool wants_callees;
};

/* "pandas._libs.lib.Validator.validate", in the module "lib" */
static bool is_traceback_name(const struct search *search, const char *name)
{
	const char *module = search->module->name, *dot = strrchr(name, '.');

	if (!dot || !g_str_equal(dot + 1, search->method))
		return false;
	for (const char *part = name; part < dot; part = strchr(part, '.') + 1)
		if (g_str_has_prefix(part, module) && part[strlen(module)] == '.')
			return true;
	return false;
}

static void add_function(struct search *search, u64 address)
{
	size_t function = functions_index(search->module->functions, address);

	for (size_t index = 0; index < search->count; index++)
		if (search->functions[index] == function)
			return;
	if (function < functions_count(search->module->functions) &&
	    search->count < G_N_ELEMENTS(search->functions))
		search->functions[search->count++] = function;
}

static void on_reference(enum reference_kind kind, u64 target, void *context)
{
	struct search *search = context;
	char name[PYTHON_NAME_MAX_BYTES];

	if (kind != REFERENCE_OPERAND) {
		if (search->wants_callees && kind != REFERENCE_JUMP_THROUGH)
			add_function(search, target);
	} else if (python_read_dotted_name(search->module->binary, target, name) &&
		   is_traceback_name(search, name)) {
		search->is_ambiguous |= *search->found && !g_str_equal(search->found, name);
		g_strlcpy(search->found, name, sizeof(search->found));
	}
}

char *cython_traceback_name(struct cython_module *module, u64 function, const char *method)
{
	struct search search = { .module = module, .method = method };

	add_function(&search, function);
	/* A wrapper that has no arguments to parse leaves the traceback to the body. */
	for (size_t index = 0; index < search.count && !(index == 1 && *search.found); index++) {
		struct span code = functions_code(module->functions, search.functions[index]);

		module->decoded_bytes += MIN(code.size, DECODED_MAX_BYTES) + 1;
		if (module->decoded_bytes > DECODED_MAX_BYTES)
			return NULL;
		search.wants_callees = index == 0;
		references_list(module->binary, code, on_reference, &search);
	}
	return *search.found && !search.is_ambiguous ? g_strdup(search.found) : NULL;
}
