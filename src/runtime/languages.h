/* The languages of the registry, for code that reads profiles and has no live process. */
#pragma once

#include "recording/language.h"
#include "runtime/registry.h"

#define DECLARE_LANGUAGE(NAME, name) extern const struct language name##_language;
RUNTIMES(DECLARE_LANGUAGE)
#undef DECLARE_LANGUAGE

/* Ends with NULL. */
extern const struct language *const languages[];

/* NULL if this build has no such language. */
const struct language *language_by_name(const char *name);
