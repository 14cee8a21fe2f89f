#include "runtime/languages.h"

#include <stddef.h>

#define LIST_LANGUAGE(NAME, name) &name##_language,
const struct language *const languages[] = { RUNTIMES(LIST_LANGUAGE) NULL };
