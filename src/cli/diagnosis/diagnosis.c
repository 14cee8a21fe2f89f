#include "cli/diagnosis/diagnosis.h"

#include "base/clock.h"
#include "cli/diagnosis/environment.h"
#include "cli/diagnosis/unread_code.h"
#include "cli/options/retype.h"
#include "recording/text/alert.h"
#include "recording/text/amount.h"

/* A process's settings are read once, but a whole machine has no end of new processes. */
#define CHECKED_MAX 65536
/* After so many periods of the timer without a sample, a higher rate is not the remedy. */
#define IDLE_MIN_PERIODS 10
#define IDLE_MIN_NS (200 * NS_PER_MS)
#define IDLE_MAX_SAMPLES 5
#define IDLE_MAX_PERCENT 2

#define WORK_ELSEWHERE "The work is done by the target's child processes, which this leaves out."

void diagnosis_check_command(struct diagnosis *diagnosis, const struct user *user, GError *error)
{
	struct lookup_advice *lookup = &diagnosis->lookup;

	if (!diagnosis->target->command || (error && error->domain != G_SPAWN_ERROR))
		return;
	*lookup = command_lookup_advise(diagnosis->arguments, diagnosis->target->command, user);
	if (!lookup->text)
		return;

	g_autofree char *lines = g_strjoin("\nTry: ", lookup->text, lookup->command, NULL);

	if (error) {
		g_autofree char *old = error->message;

		error->message = g_strdup_printf("%.*s\n%s", (int)strcspn(old, "\n"), old, lines);
	} else {
		g_message("%s", lines);
	}
}

static GArray *list_files(const struct image *image)
{
	GArray *files = g_array_new(false, false, sizeof(struct loaded_binary));

	for (guint index = 0; index < image->space.regions->len; index++) {
		const struct region *region =
			&g_array_index(image->space.regions, struct region, index);
		const struct code_file *file = region->file;

		if (file && file->binary)
			g_array_append_vals(
				files, &(struct loaded_binary){ file->binary, region->bias }, 1);
	}
	return files;
}

struct settings_check {
	GHashTable *checked;
	struct recording *recording;
};

/* Returns false if it was so already. An exec, or a new process with the pid, is checked anew. */
static bool mark_checked(GHashTable *checked, const struct process *process)
{
	void *pid = GINT_TO_POINTER(process->pid);
	const u64 *start_ns = g_hash_table_lookup(checked, pid);

	if (start_ns && *start_ns == process->image->start_ns)
		return false;
	g_hash_table_insert(checked, pid, g_memdup2(&process->image->start_ns, sizeof(u64)));
	return true;
}

static void check_hidden_threads(struct process *process, void *context)
{
	struct settings_check *check = context;

	for (size_t slot = 0; slot < RUNTIMES_PER_PROCESS; slot++) {
		const struct runtime *runtime = process->image->runtimes[slot].runtime;

		if (!runtime || !runtime->hidden_threads || !mark_checked(check->checked, process))
			continue;

		const struct hidden_threads *hidden = runtime->hidden_threads;
		g_autoptr(GArray) files = list_files(process->image);
		g_autofree char *value = environment_find(process->pid, files, hidden->variable);
		g_autofree char *text = g_strconcat(hidden->cause, ". ", hidden->remedy, NULL);

		if (runtime_hides_threads(value))
			alert_add(check->recording, text, NULL);
	}
}

static void check_settings(struct diagnosis *diagnosis, struct pipeline *pipeline)
{
	if (!(pipeline->config.features & (FEATURE_WAITS | FEATURE_DUMP)))
		return;
	if (g_hash_table_size(diagnosis->checked) > CHECKED_MAX)
		g_hash_table_remove_all(diagnosis->checked);
	process_table_for_each(pipeline->processes, check_hidden_threads,
			       &(struct settings_check){ diagnosis->checked, pipeline->recording });
}

void diagnosis_begin(struct diagnosis *diagnosis, struct pipeline *pipeline)
{
	const struct target_arguments *target = diagnosis->target;

	diagnosis->checked = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	diagnosis->live_notes = g_ptr_array_new();
	if (target->pids && !target->tids && !target->command && !target->executable &&
	    !target->children)
		diagnosis->family = family_new(target->pids);
	if (diagnosis->lookup.text)
		alert_add(pipeline->recording, diagnosis->lookup.text, diagnosis->lookup.command);
	check_settings(diagnosis, pipeline);
}

void diagnosis_poll(struct diagnosis *diagnosis, struct pipeline *pipeline)
{
	if (diagnosis->family)
		family_poll(diagnosis->family);
	check_settings(diagnosis, pipeline);
}

static char *retype_with(const struct diagnosis *diagnosis, const char *options, bool needs_bpf)
{
	g_autofree char *words = g_strjoin(" ", diagnosis->arguments[0], options, NULL);

	return retype_command(needs_bpf, words, diagnosis->arguments + 1, NULL);
}

/* Returns whether the descendants' work explains a capture that has nothing in it. */
static bool note_descendants(const struct diagnosis *diagnosis, struct pipeline *pipeline,
			     const struct family_usage *usage)
{
	struct recording *recording = pipeline->recording;
	enum family_verdict verdict = family_judge(usage);
	const char *when = recording_is(recording, RECORDING_DUMP) ? "so far" : "meanwhile";
	g_autofree char *times = family_describe_times(usage, when),
			*count = family_describe_count(usage),
			*command = retype_with(diagnosis, "--children", false);
	g_autofree char *text = NULL;

	if (verdict == FAMILY_DOES_THE_WORK) {
		text = g_strdup_printf(
			"The work is done by the target's %s, which this leaves out: %s.", count,
			times);
		alert_add(recording, text, command);
	} else if (verdict == FAMILY_SHARES_WORK) {
		text = g_strdup_printf("Without --children, this leaves out the target's %s: %s.",
				       count, times);
		recording_add_note(recording, text);
	} else if (usage->descendants &&
		   pipeline->config.features & (FEATURE_WAITS | FEATURE_DUMP)) {
		/* Workers that only wait use no CPU time, and may be just what is looked for. */
		text = g_strdup_printf("Only the target is included. --children adds its %s.",
				       count);
		recording_add_note(recording, text);
	}
	return verdict == FAMILY_DOES_THE_WORK;
}

/* Whether every thread of the target that runs is sampled, and nothing else is measured. */
static bool samples_all_cpu_time(struct pipeline *pipeline)
{
	const struct backend_config *config = &pipeline->config;

	return recording_is(pipeline->recording, RECORDING_PROFILE) &&
	       config->features == FEATURE_TIMER && config->cpu < 0 && !config->cgroup_map &&
	       !config->mount_namespace_map && pipeline_has_had_target(pipeline);
}

/* Returns whether the target was idle. */
static bool note_idleness(const struct diagnosis *diagnosis, struct pipeline *pipeline,
			  const struct family_usage *usage)
{
	const struct metadata *metadata = &pipeline->recording->metadata;
	uint64_t sampled_ns = metadata->taken * metadata->period_ns;

	if (!samples_all_cpu_time(pipeline) || metadata->taken > IDLE_MAX_SAMPLES ||
	    metadata->duration_ns < MAX(IDLE_MIN_PERIODS * metadata->period_ns, IDLE_MIN_NS) ||
	    MAX(sampled_ns, usage->own_ns) * 100 > metadata->duration_ns * IDLE_MAX_PERCENT)
		return false;

	g_autofree char *count = family_describe_count(usage),
			*others = g_strdup_printf(", and so did its %s", count);
	g_autofree char *text = g_strdup_printf("The target used too little CPU time to be "
						"profiled%s. --wall shows where it waits.",
						usage->descendants ? others : "");
	g_autofree char *command =
		retype_with(diagnosis, usage->descendants ? "--wall --children" : "--wall", true);

	/* --wall would be refused beside these. */
	bool conflicts = pipeline->config.kind == BACKEND_PTRACE || pipeline->config.measure_cost ||
			 pipeline->config.include_idle;

	alert_add(pipeline->recording, text, conflicts ? NULL : command);
	return true;
}

/* `usage` is zero without -p. */
static void note_aim(const struct diagnosis *diagnosis, struct pipeline *pipeline,
		     const struct family_usage *usage)
{
	struct recording *recording = pipeline->recording;

	if (note_descendants(diagnosis, pipeline, usage))
		return;
	if (note_idleness(diagnosis, pipeline, usage))
		return;
	if (!recording->metadata.taken && recording_counts_samples(recording) &&
	    recording_is(recording, RECORDING_PROFILE))
		recording_add_note(recording, "The target used too little CPU time to be sampled. "
					      "Try longer, or a higher -F.");
}

static void drop_live_notes(struct diagnosis *diagnosis, struct recording *recording)
{
	for (guint index = 0; index < diagnosis->live_notes->len; index++)
		g_ptr_array_remove(recording->notes, diagnosis->live_notes->pdata[index]);
	g_ptr_array_set_size(diagnosis->live_notes, 0);
}

void diagnosis_add(struct diagnosis *diagnosis, struct pipeline *pipeline)
{
	struct recording *recording = pipeline->recording;
	struct family_usage usage = { 0 };

	drop_live_notes(diagnosis, recording);
	check_settings(diagnosis, pipeline);
	if (diagnosis->family)
		usage = recording_is(recording, RECORDING_DUMP)
				? family_lifetime_usage(diagnosis->family)
				: family_usage(diagnosis->family, true);
	note_aim(diagnosis, pipeline, &usage);
	unread_code_note(recording, pipeline->processes, true);
}

void diagnosis_refresh(struct diagnosis *diagnosis, struct pipeline *pipeline, uint64_t window_ns)
{
	struct recording *recording = pipeline->recording;
	struct family_usage usage = { 0 };

	drop_live_notes(diagnosis, recording);

	guint first = recording->notes->len;
	g_autofree char *command = retype_with(diagnosis, "--children", false);

	if (diagnosis->family)
		usage = family_recent_usage(diagnosis->family, window_ns);
	if (family_judge(&usage) == FAMILY_DOES_THE_WORK)
		alert_add(recording, WORK_ELSEWHERE, command);
	unread_code_note(recording, pipeline->processes, false);
	for (guint index = first; index < recording->notes->len; index++)
		g_ptr_array_add(diagnosis->live_notes, recording->notes->pdata[index]);
}

void diagnosis_add_to_period(struct diagnosis *diagnosis, struct pipeline *pipeline,
			     struct recording *period)
{
	if (diagnosis->family) {
		struct family_usage usage = family_usage(diagnosis->family, true);

		if (family_judge(&usage) == FAMILY_DOES_THE_WORK)
			alert_add(period, WORK_ELSEWHERE " --children adds them.", NULL);
		family_restart(diagnosis->family);
	}
	unread_code_note(period, pipeline->processes, false);
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
	lookup_advice_clear(&diagnosis->lookup);
	g_clear_pointer(&diagnosis->family, family_free);
	g_clear_pointer(&diagnosis->checked, g_hash_table_unref);
	g_clear_pointer(&diagnosis->live_notes, g_ptr_array_unref);
}
