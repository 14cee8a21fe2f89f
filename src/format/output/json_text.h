/* Helpers for json-c, and for output that is too large to build as one tree of its objects. */
#pragma once

#include <json-c/json.h>

/* Consumes `value`. The caller frees the result, which is safe inside an HTML <script> too. */
char *json_text_of(struct json_object *value);

/* A JSON string literal, or "null" for NULL. The caller frees it. */
char *json_text_quote(const char *string);

/* These add a member to an object. `text` is copied, and NULL becomes null. */
void json_add_text(struct json_object *object, const char *key, const char *text);
void json_add_count(struct json_object *object, const char *key, uint64_t count);
