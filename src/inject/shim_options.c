#include "inject/shim_options.h"

char *trace_name_kinds(unsigned int kinds, const char *prefix, const char *separator)
{
	static const char *const names[TRACE_KINDS] = { "calls",   "lines",   "gc",
							"objects", "imports", "flow" };
	GString *text = g_string_new(NULL);

	for (unsigned int bit = 0; bit < TRACE_KINDS; bit++)
		if (kinds >> bit & 1)
			g_string_append_printf(text, "%s%s%s", text->len ? separator : "", prefix,
					       names[bit]);
	return g_string_free(text, false);
}
