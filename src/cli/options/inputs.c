#include "cli/options/inputs.h"

#include <math.h>

#include "base/clock.h"
#include "cli/options/messages.h"
#include "recording/transform/filter.h"
#include "recording/transform/merge.h"

#define SECONDS_MAX 1000000000
#define FIELD(name) offsetof(struct inputs, name)

const struct option_spec filter_options[] = {
	{ "pid", 'p', "PID,...", option_ids, FIELD(pids), "only these processes" },
	{ "tid", 'L', "TID,...", option_ids, FIELD(tids), "only these threads" },
	{ "thread", 0, "REGEX", option_pattern, FIELD(thread), "only threads with such a name" },
	{ "from", 0, "SECONDS", option_real, FIELD(from_seconds), "only from this time on", 0,
	  SECONDS_MAX },
	{ "to", 0, "SECONDS", option_real, FIELD(to_seconds), "only before this time", 0,
	  SECONDS_MAX },
	{ "focus", 0, "REGEX", option_pattern, FIELD(focus), "only stacks with such a frame" },
	{ "ignore", 0, "REGEX", option_pattern, FIELD(ignore), "no stacks with such a frame" },
	{ 0 },
};

static bool choose_value(const struct option_spec *spec, const char *text, void *field,
			 GError **error)
{
	const char **value = field,
		   *name = g_str_equal(spec->name, "live") ? "inuse_space" : "peak_space";

	if (*value && !g_str_equal(*value, name))
		return usage_error(error, "give only one of --live, --peak and --value");
	*value = name;
	return true;
}

const struct option_spec measure_options[] = {
	{ "live", 0, NULL, choose_value, FIELD(import.value),
	  "of allocations: what was not freed" },
	{ "peak", 0, NULL, choose_value, FIELD(import.value),
	  "what was held at the high-water mark" },
	{ 0 },
};

const struct option_spec import_options[] = {
	{ "roots", 0, "KIND", option_string, FIELD(roots_name),
	  "what folded stacks start with: threads or frames" },
	{ "value", 0, "TYPE", option_string, FIELD(import.value),
	  "which of a file's sample types or events to read" },
	{ 0 },
};

bool inputs_check(struct inputs *inputs, struct command_line *line, bool is_pair, GError **error)
{
	for (char **name = line->command; name && *name; name++)
		g_ptr_array_add(line->positionals, *name);
	if (is_pair ? line->positionals->len != 2 : !line->positionals->len)
		return usage_error(error, "%s takes %s, not %u\nSee 'transect %s --help'.",
				   line->name, is_pair ? "two files" : "one file or more",
				   line->positionals->len, line->name);
	if (inputs->to_seconds >= 0 && inputs->to_seconds <= inputs->from_seconds)
		return usage_error(error, "--to must be later than %g seconds",
				   inputs->from_seconds);
	if (!inputs->roots_name)
		return true;
	inputs->import.roots =
		g_str_equal(inputs->roots_name, "threads") ? ROOTS_THREADS : ROOTS_FRAMES;
	return inputs->import.roots == ROOTS_THREADS || g_str_equal(inputs->roots_name, "frames") ||
	       usage_error(error, "--roots takes threads or frames, not '%s'", inputs->roots_name);
}

static void append_ids(GString *text, const char *option, const GArray *ids)
{
	for (guint index = 0; ids && index < ids->len; index++)
		g_string_append_printf(text, "%s%d", index ? "," : option,
				       g_array_index(ids, pid_t, index));
}

static void append_pattern(GString *text, const char *option, const GRegex *pattern)
{
	if (pattern)
		g_string_append_printf(text, " %s '%s'", option, g_regex_get_pattern(pattern));
}

/* Appends the filters as command-line options, each after a space. */
static void append_filters(GString *text, const struct inputs *inputs)
{
	append_ids(text, " --pid ", inputs->pids);
	append_ids(text, " --tid ", inputs->tids);
	append_pattern(text, "--thread", inputs->thread);
	if (inputs->from_seconds > 0)
		g_string_append_printf(text, " --from %.12g", inputs->from_seconds);
	if (inputs->to_seconds >= 0)
		g_string_append_printf(text, " --to %.12g", inputs->to_seconds);
	append_pattern(text, "--focus", inputs->focus);
	append_pattern(text, "--ignore", inputs->ignore);
}

/* Rejects a filter on a field that the file lacks: it would drop everything, or nothing. */
static bool check_filters(const struct inputs *inputs, struct recording *recording,
			  const char *path, GError **error)
{
	bool has_pids = !recording->threads->len, has_tids = has_pids, has_names = has_pids;
	const char *lacking = NULL;

	for (uint32_t id = 0; id < recording->threads->len; id++) {
		has_pids |= recording_thread(recording, id)->pid != 0;
		has_tids |= recording_thread(recording, id)->tid != 0;
		has_names |= recording_thread(recording, id)->name[0] != '\0';
	}
	if (inputs->thread && !has_names)
		lacking = "names of threads";
	if (inputs->pids && !has_pids)
		lacking = "process ids";
	if (inputs->tids && !has_tids)
		lacking = "thread ids";
	if ((inputs->pids || inputs->tids) && !has_pids && !has_tids)
		lacking = "process or thread ids";
	if (inputs->tids && recording_is(recording, RECORDING_ALLOC))
		lacking = "thread ids";
	if ((inputs->from_seconds > 0 || inputs->to_seconds >= 0) && !recording->metadata.slice_ns)
		lacking = "times";
	if (lacking)
		set_failure(error, "%s has no %s to filter by\n%s", inputs_name(recording, path),
			    lacking,
			    recording_is(recording, RECORDING_ALLOC)
				    ? "Allocations have names of threads, and times unless --live "
				      "or --peak is given."
				    : "A .transect recording has them.");
	return !lacking;
}

static struct recording *read_merged(const struct inputs *inputs, const char *const *paths,
				     guint count, GError **error)
{
	g_autoptr(Recording) first = import_file(paths[0], &inputs->import, error);

	if (!first || count == 1)
		return g_steal_pointer(&first);

	g_autoptr(Recording) whole = merge_begin(first);

	for (guint index = 1; index < count; index++) {
		g_autoptr(Recording) part = import_file(paths[index], &inputs->import, error);
		g_autofree char *obstacle = part ? merge_find_obstacle(whole, part) : NULL;

		if (obstacle)
			set_failure(error,
				    "cannot merge %s with those before it: %s\nReport on each by "
				    "itself.",
				    inputs_name(part, paths[index]), obstacle);
		if (!part || obstacle)
			return NULL;
		merge_add(whole, part);
	}
	return g_steal_pointer(&whole);
}

static struct recording *read_filtered(const struct inputs *inputs, const char *const *paths,
				       guint count, GError **error)
{
	g_autoptr(Recording) whole = read_merged(inputs, paths, count, error);
	g_autoptr(GString) filters = g_string_new(NULL);

	append_filters(filters, inputs);
	if (!whole || !filters->len)
		return g_steal_pointer(&whole);
	if (!check_filters(inputs, whole, paths[0], error))
		return NULL;

	struct filter filter = {
		.pids = inputs->pids,
		.tids = inputs->tids,
		.thread_name = inputs->thread,
		.from_ns = llround(inputs->from_seconds * NS_PER_SECOND),
		.to_ns = inputs->to_seconds < 0
				 ? 0
				 : MAX(1, llround(inputs->to_seconds * NS_PER_SECOND)),
		.focus = inputs->focus,
		.ignore = inputs->ignore,
	};
	struct recording *part = filter_apply(&filter, whole);

	g_string_prepend(filters, whole->metadata.filter ?: "");
	part->metadata.filter = recording_string(part, g_strchug(filters->str));
	return part;
}

GPtrArray *inputs_read(const struct inputs *given, const GPtrArray *paths, guint count,
		       GError **error)
{
	g_autoptr(GHashTable) streams =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
	g_autoptr(GPtrArray) recordings =
		g_ptr_array_new_with_free_func((GDestroyNotify)recording_free);
	struct import_batch batch = { .streams = paths->len > 1 ? streams : NULL };
	struct inputs inputs = *given;

	inputs.import.batch = &batch;
	for (;; batch.has_unscaled = false) {
		for (guint first = 0; first < paths->len; first += count) {
			struct recording *recording =
				read_filtered(&inputs, (void *)&paths->pdata[first], count, error);

			if (!recording)
				break;
			g_ptr_array_add(recordings, recording);
		}
		if (!batch.in_millionths || !batch.has_unscaled)
			return recordings->len * count == paths->len ? g_steal_pointer(&recordings)
								     : NULL;
		g_ptr_array_set_size(recordings, 0);
		g_clear_error(error);
	}
}

const char *inputs_name(struct recording *recording, const char *path)
{
	return recording_string(recording, import_name(path));
}

void inputs_clear(struct inputs *inputs)
{
	g_clear_pointer(&inputs->pids, g_array_unref);
	g_clear_pointer(&inputs->tids, g_array_unref);
	g_clear_pointer(&inputs->thread, g_regex_unref);
	g_clear_pointer(&inputs->focus, g_regex_unref);
	g_clear_pointer(&inputs->ignore, g_regex_unref);
}
