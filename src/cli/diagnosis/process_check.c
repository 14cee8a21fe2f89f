#include "cli/diagnosis/process_check.h"

#include "cli/diagnosis/environment.h"
#include "cli/diagnosis/family.h"
#include "cli/options/retype.h"
#include "symbolize/perf_map.h"

#define WATCH_US 400000

const struct unread_runtime *process_check_find_unread(const struct module_list *modules)
{
	const struct unread_runtime *found = NULL;

	for (guint index = 0; index < modules->files->len && !found; index++)
		if (modules_at(modules, index)->binary)
			found = unread_runtime_in(modules_at(modules, index)->binary);
	return found;
}

static bool has_perf_map(pid_t pid)
{
	struct perf_map *map = perf_map_new(pid);

	if (map)
		perf_map_update(map);

	bool has_names = map && !perf_map_is_empty(map);

	perf_map_free(map);
	return has_names;
}

char *process_check_unread(const struct module_list *modules, const struct unread_runtime *runtime)
{
	if (!runtime->writes_perf_map)
		return g_strdup_printf(
			"transect cannot read them, and shows only the interpreter's "
			"native code\n%s",
			runtime->remedy);
	return has_perf_map(modules->pid)
		       ? NULL
		       : g_strdup_printf(
				 "it has written no perf map, so they are shown as [jit]\n%s",
				 runtime->remedy);
}

char *process_check_hidden_threads(const struct module_list *modules)
{
	const struct hidden_threads *hidden = modules->runtime->hidden_threads;
	g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct loaded_binary));

	for (guint index = 0; index < modules->files->len; index++) {
		const struct mapped_module *file = modules_at(modules, index);

		if (file->binary)
			g_array_append_vals(files,
					    &(struct loaded_binary){ file->binary, file->bias }, 1);
	}

	g_autofree char *value = environment_find(modules->pid, files, hidden->variable);

	return runtime_hides_threads(value) ? g_strconcat(hidden->cause, "\n", hidden->remedy, NULL)
					    : NULL;
}

char *process_check_descendants(pid_t pid)
{
	g_autoptr(GArray) pids = g_array_append_val(g_array_new(false, false, sizeof(pid_t)), pid);
	g_autoptr(Family) family = family_new(pids);

	if (!family_usage(family, false).descendants)
		return NULL;
	g_usleep(WATCH_US);

	struct family_usage now = family_usage(family, true), ever = family_lifetime_usage(family);
	bool is_now = family_judge(&now) == FAMILY_DOES_THE_WORK;

	/* A server between requests shows by what its workers have done so far. */
	if (!is_now && (now.own_ns || family_judge(&ever) != FAMILY_DOES_THE_WORK))
		return NULL;

	g_autofree char *count = family_describe_count(&now),
			*times = is_now ? family_describe_times(&now, "just now")
					: family_describe_times(&ever, "so far"),
			*words = g_strdup_printf("profile --children -p %d", pid),
			*command = retype_command(false, words, NULL, NULL);

	return g_strdup_printf("its %s used %s\nTry: %s", count, times, command);
}
