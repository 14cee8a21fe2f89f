#include "runtime/languages.h"

#include <stddef.h>

#define LIST_LANGUAGE(NAME, name) &name##_language,
const struct language *const languages[] = { RUNTIMES(LIST_LANGUAGE) NULL };

const struct language *language_by_name(const char *name)
{
	const struct language *const *language = languages;

	while (*language && strcmp((*language)->name, name) != 0)
		language++;
	return *language;
}
