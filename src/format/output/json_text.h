/* Text for JSON that is written piece by piece, because it is too large to build as a tree. */
#pragma once

#include <json-c/json.h>

/* Takes the value. The result is safe inside an HTML script element too. The caller frees it. */
char *json_text_of(struct json_object *value);

/* A string in quotes, or null. The caller frees it. */
char *json_text_quote(const char *string);
