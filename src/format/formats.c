#include "format/formats.h"

/* A file suffix must precede any shorter one that it ends with: ".trace.json" before ".json". */
static const struct format *const formats[] = {
	&recording_format,    &summary_format, &text_format,  &folded_format,
	&html_format,	      &svg_format,     &pprof_format, &speedscope_format,
	&chrome_trace_format, &csv_format,     &json_format,
};

const struct format *format_by_name(const char *name)
{
	for (size_t index = 0; index < G_N_ELEMENTS(formats); index++)
		if (g_str_equal(name, formats[index]->name))
			return formats[index];
	return NULL;
}

const struct format *format_for_path(const char *path)
{
	for (size_t index = 0; index < G_N_ELEMENTS(formats); index++)
		if (g_str_has_suffix(path, formats[index]->ending))
			return formats[index];
	return NULL;
}

char *format_list(bool endings, bool comparing)
{
	GString *list = g_string_new(NULL);

	for (size_t index = 0; index < G_N_ELEMENTS(formats); index++)
		if (!comparing || formats[index]->write_comparison)
			g_string_append_printf(list, "%s%s", list->len ? ", " : "",
					       endings ? formats[index]->ending
						       : formats[index]->name);
	return g_string_free(list, false);
}
