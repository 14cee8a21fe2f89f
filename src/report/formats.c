#include "report/formats.h"

static const struct format *const formats[] = {
	&text_format,
	&folded_format,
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

char *format_list(bool endings)
{
	GString *list = g_string_new(NULL);

	for (size_t index = 0; index < G_N_ELEMENTS(formats); index++)
		g_string_append_printf(list, "%s%s", index ? ", " : "",
				       endings ? formats[index]->ending : formats[index]->name);
	return g_string_free(list, false);
}
