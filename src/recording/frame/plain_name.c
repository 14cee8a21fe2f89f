#include "recording/frame/plain_name.h"

#include "abi/platform.h"

/* No symbol is longer, and the work on a name is not linear. */
#define NAME_MAX_BYTES 4096

/*
 * What GCC, LLVM and BOLT append to the name of a copy or a part of a function. Most are followed
 * by a dot and a number, which keeps them apart from Go's "package.function".
 */
static const struct {
	const char *word;
	bool needs_number;
} clone_suffixes[] = {
	{ ".cold", false }, { ".localalias", false }, { ".constprop", true },
	{ ".isra", true },  { ".part", true },	      { ".lto_priv", true },
	{ ".llvm", true },  { ".__uniq", true },      { ".specialized", true },
	{ ".org", true },   { ".warm", true },
};

static bool ends_with(const char *name, size_t length, const char *ending)
{
	return length > strlen(ending) &&
	       memcmp(name + length - strlen(ending), ending, strlen(ending)) == 0;
}

/* The length of `name` without its last suffix, which is `length` if it has none. */
static size_t without_suffix(const char *name, size_t length)
{
	/* The demangler writes "f(int) [clone .isra.0]". */
	const char *clone = ends_with(name, length, "]")
				    ? g_strrstr_len(name, (gssize)length, " [clone .")
				    : NULL;
	size_t end = length;

	if (clone && clone > name)
		return clone - name;
	while (end && g_ascii_isdigit(name[end - 1]))
		end--;

	bool has_number = end < length && ends_with(name, end, ".");

	end = has_number ? end - 1 : length;
	for (size_t index = 0; index < G_N_ELEMENTS(clone_suffixes); index++)
		if ((has_number || !clone_suffixes[index].needs_number) &&
		    ends_with(name, end, clone_suffixes[index].word))
			return end - strlen(clone_suffixes[index].word);
	return length;
}

/* "std::map<int, int>::at" becomes "std::map::at". Returns NULL if there is nothing to drop. */
static char *without_template_arguments(const char *name)
{
	g_autoptr(GString) kept = g_string_new(NULL);
	int depth = 0;

	for (const char *at = name; *at; at++) {
		/* An operator's own symbol may have angle brackets, and a space if it ends in one.
		 */
		size_t symbol =
			!depth && g_str_has_suffix(kept->str, "operator") ? strspn(at, "<>=-") : 0;

		if (symbol) {
			symbol -= at[symbol - 1] == '<' &&
				  (g_ascii_isalnum(at[symbol]) || at[symbol] == '_');
			g_string_append_len(kept, at, (gssize)symbol);
			at += symbol;
			if (*at == ' ' && at[1] == '<')
				at++;
			if (!*at)
				break;
		}
		if (*at == '<' &&
		    (depth || symbol || (at > name && (g_ascii_isalnum(at[-1]) || at[-1] == '_'))))
			depth++;
		else if (*at == '>' && depth)
			depth -= at[-1] != '-';
		else if (!depth)
			g_string_append_c(kept, *at);
	}
	g_string_replace(kept, "::__cxx11::", "::", 0);
	return depth || g_str_equal(kept->str, name) ? NULL : g_strdup(kept->str);
}

static char *name_from_symbol(const char *symbol)
{
	size_t length = strlen(symbol);
	/* As in "net/http.(*conn).cold", which is all of a Go method's name. */
	bool is_go = strstr(symbol, ".(") || (strchr(symbol, '/') && !strstr(symbol, "operator"));

	for (size_t shorter; !is_go && (shorter = without_suffix(symbol, length)) < length;)
		length = shorter;

	g_autofree char *stem = symbol[length] ? g_strndup(symbol, length) : NULL;
	const char *shape = strstr(symbol, "[go.shape."), *shape_end = strrchr(symbol, ']');

	/* The type arguments of a generic function of Go's. */
	if (shape && shape_end && shape_end > shape)
		return g_strdup_printf("%.*s%s", (int)(shape - symbol), symbol, shape_end + 1);

	for (const struct language *const *language = languages; *language; language++) {
		char *name = (*language)->demangle ? (*language)->demangle(stem ?: symbol) : NULL;

		if (name)
			return name;
	}
	return (strpbrk(symbol, "<:") ? without_template_arguments(stem ?: symbol) : NULL)
		       ?: g_steal_pointer(&stem);
}

static char *name_of_native(const struct frame *frame)
{
	if (frame->module && g_str_equal(frame->name, FRAME_NAME_UNKNOWN))
		return g_strdup_printf(frame->module[0] == '[' ? "%s" : "[%s]", frame->module);

	const char *address = frame->name[0] == '[' ? g_strrstr(frame->name, "+0x") : NULL;

	if (address)
		return g_strdup_printf("%.*s]", (int)(address - frame->name), frame->name);
	return name_from_symbol(frame->name);
}

/* Why the kernel was entered, for the first frame of a fault or an interrupt; or NULL. */
static char *name_of_kernel_entry(const char *symbol)
{
	static const char *const interrupts[] = { PLATFORM_KERNEL_INTERRUPT_PREFIXES, NULL };

	if (g_str_equal(symbol, PLATFORM_KERNEL_PAGE_FAULT_ENTRY))
		return g_strdup("[page fault]");
	for (const char *const *prefix = interrupts; *prefix; prefix++)
		if (g_str_has_prefix(symbol, *prefix))
			return g_strdup("[interrupt]");
	return NULL;
}

char *plain_name_of(const struct frame *frame)
{
	if (strnlen(frame->name, NAME_MAX_BYTES + 1) > NAME_MAX_BYTES)
		return NULL;
	if (frame->kind == FRAME_MARKER)
		return g_strdup(frame->builtin_name);
	if (frame->kind == FRAME_KERNEL)
		return name_of_kernel_entry(frame->name) ?: name_from_symbol(frame->name);
	if (frame->kind != FRAME_NATIVE)
		return NULL;

	g_autofree char *name = name_of_native(frame);
	const char *builtin = frame->builtin_name, *member = name ? strrchr(name, '.') : NULL;

	/* A mangled symbol may have the module and class that a method table lacks. */
	if (builtin && !(member && g_str_equal(member + 1, builtin)))
		return g_strdup(builtin);
	return g_steal_pointer(&name);
}
