#include "runtime/languages.h"

#include <glib.h>

#define LIST_LANGUAGE(NAME, name) &name##_language,
const struct language *const languages[] = { RUNTIMES(LIST_LANGUAGE) NULL };

bool languages_have_builtin_file(const char *file)
{
	for (size_t index = 0; languages[index]; index++) {
		const char *prefix = languages[index]->import_hints->builtin_file_prefix;

		if (prefix && g_str_has_prefix(file, prefix))
			return true;
	}
	return false;
}

const struct language *language_by_dialect(const char *dialect)
{
	size_t index = 0;

	while (languages[index] && g_strcmp0(languages[index]->import_hints->dialect, dialect) != 0)
		index++;
	return languages[index];
}

const char *languages_default_lock_name(void)
{
	size_t index = 0;

	while (languages[index + 1] && !languages[index]->lock_name)
		index++;
	return languages[index]->lock_name;
}
