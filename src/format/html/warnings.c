#include "format/html/warnings.h"

#include "format/output/describe.h"

struct json_object *html_warnings_json(const struct recording *recording)
{
	static const char *const levels[] = { [WARNING_ALERT] = "alert",
					      [WARNING_MAJOR] = "major",
					      [WARNING_NOTE] = "note",
					      [WARNING_MINOR] = "minor" };
	g_autoptr(GArray) warnings = describe_ranked_warnings(recording);
	struct json_object *all = json_object_new_array();
	struct warning doubt = { WARNING_NOTE, g_strdup(describe_own_code_doubt(recording)) };

	if (doubt.text)
		g_array_append_val(warnings, doubt);
	for (guint index = 0; index < warnings->len; index++) {
		const struct warning *warning = &g_array_index(warnings, struct warning, index);
		struct json_object *entry = json_object_new_object();

		json_add_text(entry, "level", levels[warning->level]);
		json_add_text(entry, "text", warning->text);
		json_add_text(entry, "command", warning->command ?: "");
		json_object_array_add(all, entry);
	}
	return all;
}
