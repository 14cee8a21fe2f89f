#include "format/output/json_text.h"

#include <glib.h>
#include <string.h>

char *json_text_of(struct json_object *value)
{
	const char *plain = json_object_to_json_string_ext(
		value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
	GString *text = g_string_new(NULL);

	for (const char *bracket; (bracket = strchr(plain, '<')); plain = bracket + 1)
		g_string_append(g_string_append_len(text, plain, bracket - plain), "\\u003c");
	g_string_append(text, plain);
	json_object_put(value);
	return g_string_free(text, FALSE);
}

char *json_text_quote(const char *string)
{
	return json_text_of(string ? json_object_new_string(string) : NULL);
}

void json_add_text(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, text ? json_object_new_string(text) : NULL);
}

void json_add_count(struct json_object *object, const char *key, uint64_t count)
{
	json_object_object_add(object, key, json_object_new_uint64(count));
}
