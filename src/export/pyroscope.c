#include "export/pyroscope.h"

#include "format/output/json_text.h"
#include "recording/transform/filter.h"

#define OTHER_SERVICE "other"

bool pyroscope_is_label(const char *text)
{
	return g_utf8_validate(text, -1, NULL) &&
	       g_regex_match_simple("^(?!__)[a-zA-Z_][a-zA-Z0-9_]*=.", text, 0, 0);
}

/* Group 1 of the match (a leading ".*" finds a line's last), or NULL. The caller frees it. */
static char *find_last(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Labels from the process's cgroup, one "name=value" a line. An exited process has no container. */
static char *process_labels(pid_t pid, const char *service)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid), *groups = NULL;

	g_file_get_contents(path, &groups, NULL, NULL);

	g_autofree char *container = find_last(".*[/-]([0-9a-f]{64})\\b", groups ?: "");
	g_autofree char *unit = find_last(".*/([-\\w@.]+)\\.service\\b", groups ?: "");
	g_autofree char *short_id = container ? g_strndup(container, 12) : NULL;

	return g_strconcat("service_name=", service ?: short_id ?: unit ?: OTHER_SERVICE, container ? "\ncontainer_id=" : NULL, container, NULL);
}

static const char *profile_name(const struct recording *recording)
{
	return recording_is(recording, RECORDING_ALLOC)		   ? "memory"
	       : recording_counts_samples(recording)		   ? "process_cpu"
	       : recording_unit(recording).kind == UNIT_WALL_US	   ? "wall"
	       : recording_unit(recording).kind == UNIT_OFF_CPU_US ? "off_cpu"
								   : "events";
}

/* Sets a label from "name=value", replacing any earlier one of that name. */
static void set_label(GTree *labels, const char *text)
{
	const char *equals = strchr(text, '=');

	if (equals && equals[1])
		g_tree_replace(labels, g_strndup(text, equals - text),
			       g_utf8_make_valid(equals + 1, -1));
}

static gboolean add_label(void *name, void *value, void *list)
{
	struct json_object *label = json_object_new_object();

	json_add_text(label, "name", name);
	json_add_text(label, "value", value);
	json_object_array_add(list, label);
	return false;
}

static int compare_names(const void *one, const void *other, void *unused)
{
	return strcmp(one, other);
}

static struct json_object *labels_to_json(const struct recording *recording, const char *own,
					  const GPtrArray *given)
{
	g_autoptr(GTree) labels = g_tree_new_full(compare_names, NULL, g_free, g_free);
	/* Without __delta__=false, Pyroscope treats allocations as cumulative, as Go's are. */
	g_autofree char *all =
		g_strdup_printf("__name__=%s\n__delta__=false\nhostname=%s\n%s",
				profile_name(recording), recording->metadata.host ?: "", own);
	g_auto(GStrv) lines = g_strsplit(all, "\n", -1);
	struct json_object *list = json_object_new_array();

	for (char **line = lines; *line; line++)
		set_label(labels, *line);
	for (guint index = 0; given && index < given->len; index++)
		set_label(labels, given->pdata[index]);
	g_tree_foreach(labels, add_label, list);
	return list;
}

static struct json_object *samples_to_json(const struct report_options *options,
					   const struct recording *recording)
{
	g_autofree char *id = g_uuid_string_random(), *bytes = NULL;
	size_t size = 0;
	FILE *file = open_memstream(&bytes, &size);
	struct json_object *sample = json_object_new_object(), *list = json_object_new_array();

	struct report_options limited = *options;

	/* Pyroscope would create a series for each distinct waker or script name. */
	limited.few_label_values = true;
	pprof_format.write(&limited, recording, file);
	fclose(file);

	g_autofree char *encoded = g_base64_encode((const guchar *)bytes, size);

	json_add_text(sample, "ID", id);
	json_add_text(sample, "rawProfile", encoded);
	json_object_array_add(list, sample);
	return list;
}

static void group_process(GHashTable *groups, GHashTable *seen, int32_t pid, const char *service)
{
	if (!g_hash_table_add(seen, GINT_TO_POINTER(pid)))
		return;

	g_autofree char *labels = process_labels(pid, service);
	GArray *pids = g_hash_table_lookup(groups, labels);

	if (!pids)
		g_hash_table_insert(groups, g_steal_pointer(&labels),
				    pids = g_array_new(false, false, sizeof(int32_t)));
	g_array_append_val(pids, pid);
}

GBytes *pyroscope_request(const struct report_options *options, const struct recording *recording,
			  const char *service, const GPtrArray *labels)
{
	g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							     (GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct json_object *request = json_object_new_object(), *all = json_object_new_array();
	GHashTableIter iterator;
	void *own, *pids;

	for (uint32_t id = 0; id < recording->threads->len; id++)
		group_process(groups, seen, recording_thread(recording, id)->pid, service);
	for (guint index = 0; index < recording->trace.tables[TABLE_HEAP]->len; index++)
		group_process(
			groups, seen,
			(int32_t)TRACE_ROW(&recording->trace, TABLE_HEAP, heap_row, index)->pid,
			service);
	for (g_hash_table_iter_init(&iterator, groups);
	     g_hash_table_iter_next(&iterator, &own, &pids);) {
		g_autoptr(Recording) part =
			filter_apply(&(struct filter){ .pids = pids }, recording);
		struct json_object *series = json_object_new_object();

		/* A command line can hold secrets. */
		part->metadata.target = service;
		json_object_object_add(series, "labels", labels_to_json(recording, own, labels));
		json_object_object_add(series, "samples", samples_to_json(options, part));
		json_object_array_add(all, series);
	}
	json_object_object_add(request, "series", all);

	char *text = json_text_of(request);

	return g_bytes_new_take(text, strlen(text));
}
