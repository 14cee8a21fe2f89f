#include "format/perf_script/frames.h"

#include "runtime/languages.h"

#define HEX_DIGITS "0123456789abcdef"
#define ADDRESS_MAX_DIGITS 16
#define KERNEL_ADDRESS_MIN 0xffff000000000000ULL
#define INLINED "inlined"

bool perf_frames_has_address(const char *text)
{
	text += strspn(text, " \t");

	size_t digits = strspn(text, HEX_DIGITS);

	return digits && digits <= ADDRESS_MAX_DIGITS &&
	       (!text[digits] || g_ascii_isspace(text[digits]));
}

/* Cuts " (MODULE)" off the end, and returns the module or NULL. C++ parameters do not match. */
static char *cut_module(char *text)
{
	size_t length = strlen(text), open = 0;

	if (!length || text[length - 1] != ')')
		return NULL;
	for (char *at = text + length - 1; at > text; at--) {
		open += (*at == ')') - (*at == '(');
		if (open)
			continue;
		if (!g_ascii_isspace(at[-1]))
			return NULL;
		at[-1] = text[length - 1] = '\0';
		return at + 1;
	}
	return NULL;
}

static void cut_suffix(char *text, const char *suffix)
{
	if (g_str_has_suffix(text, suffix))
		text[strlen(text) - strlen(suffix)] = '\0';
}

static void cut_offset(char *symbol)
{
	char *plus = strrchr(symbol, '+');

	if (plus && g_str_has_prefix(plus, "+0x") && !plus[3 + strspn(plus + 3, HEX_DIGITS)])
		*plus = '\0';
}

/* Returns NULL if perf did not know the module, or gave none. */
static const char *base_name_of(char *module)
{
	if (!module || g_str_equal(module, FRAME_NAME_UNKNOWN) || g_str_equal(module, INLINED))
		return NULL;
	cut_suffix(module, " (deleted)");
	cut_offset(module);

	const char *slash = strrchr(module, '/');

	return slash ? slash + 1 : module;
}

/* Parses "cart.c:41". Without line information, perf prints "??:0" or "libc.so.6[2724a]". */
static void set_source_line(struct frame *frame, char *text)
{
	guint64 line;

	cut_suffix(text, " (" INLINED ")");

	char *colon = strrchr(text, ':');

	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 1, G_MAXINT32, &line, NULL))
		return;
	*colon = '\0';
	frame->file = text;
	frame->line = line;
}

/* In an interpreter's perf map, a symbol is the language's prefix and then "FUNCTION:FILE". */
static void set_script_function(struct frame *frame, char *symbol)
{
	for (size_t index = 0; languages[index]; index++) {
		const char *prefix = languages[index]->import_hints->perf_prefix;
		char *name =
			prefix && g_str_has_prefix(symbol, prefix) ? symbol + strlen(prefix) : NULL;
		char *colon = name ? strchr(name, ':') : NULL;

		if (!colon)
			continue;
		*colon = '\0';
		*frame = (struct frame){ .name = name,
					 .file = colon + 1,
					 .language = languages[index],
					 .kind = FRAME_SCRIPT };
		return;
	}
}

uint32_t perf_frames_add(struct recording *recording, const char *text, const char *source_line)
{
	g_autofree char *copy = g_strdup(text), *source = g_strdup(source_line), *fallback = NULL;
	char *symbol;
	uint64_t address = g_ascii_strtoull(copy, &symbol, 16);
	struct frame frame = { .module = base_name_of(cut_module(symbol)) };

	cut_offset(g_strstrip(symbol));
	/* Drop the symbol version of "memcpy@@GLIBC_2.14", as transect's symbolizer does. */
	if (!g_str_has_suffix(symbol, "@plt") && (strstr(symbol, "@GLIBC") || strstr(symbol, "@@")))
		*strchr(symbol, '@') = '\0';
	frame.name = symbol;
	if (address >= KERNEL_ADDRESS_MIN ||
	    (frame.module && g_str_has_prefix(frame.module, "[kernel."))) {
		frame.kind = FRAME_KERNEL;
		frame.module = "kernel";
	}
	/* perf gives no function start, so all unsymbolized code in a module is one frame. */
	if (!*symbol || g_str_equal(symbol, FRAME_NAME_UNKNOWN)) {
		fallback = frame.module && frame.module[0] == '['
				   ? g_strdup(frame.module)
				   : g_strdup_printf("[%s]", frame.module ?: "unknown");
		frame.name = fallback;
	}
	if (source)
		set_source_line(&frame, g_strstrip(source));
	set_script_function(&frame, symbol);
	return recording_add_frame(recording, &frame);
}
