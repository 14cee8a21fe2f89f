#include "cli/diagnosis/unread_code.h"

#include "recording/text/alert.h"
#include "recording/text/amount.h"
#include "recording/view.h"
#include "runtime/unread.h"
#include "symbolize/jit_names.h"

#define NOTE_MIN_PERCENT 1
#define ALERT_MIN_PERCENT 10

/* What a frame shows, or a stack with all its frames. */
struct evidence {
	const struct unread_runtime *runtime; /* the innermost */
	const char *refusal; /* of an interpreter's file; see process_table_refusal() */
	bool has_nameless_jit, has_script;
};

/* The samples that one cause hides. With neither set, it is a JIT that we do not know. */
struct cause {
	const struct unread_runtime *runtime;
	const char *refusal;
	uint64_t count;
};

static struct evidence examine_frame(const struct frame *frame,
				     const struct process_table *processes)
{
	if (frame->kind != FRAME_NATIVE || frame->flags & FRAME_INTERPRETER)
		return (struct evidence){ .has_script = frame_is_script(frame) };
	return (struct evidence){
		.runtime = unread_runtime_of_frame(frame->name, frame->module),
		.refusal = frame->module ? process_table_refusal(processes, frame->module) : NULL,
		.has_nameless_jit = g_str_equal(frame->name, JIT_NAME),
	};
}

/* Indexed by stack. A stack's caller always has a lower id. */
static struct evidence *examine_stacks(const struct recording *recording,
				       const struct process_table *processes)
{
	g_autofree struct evidence *frames = g_new(struct evidence, recording->frames->len);
	struct evidence *stacks = g_new0(struct evidence, recording->stacks->len);

	for (guint id = 0; id < recording->frames->len; id++)
		frames[id] = examine_frame(recording_frame(recording, id), processes);
	for (guint id = STACK_EMPTY + 1; id < recording->stacks->len; id++) {
		const struct stack *stack = recording_stack(recording, id);
		struct evidence own = frames[stack->frame], outer = stacks[stack->caller];

		stacks[id] = (struct evidence){ own.runtime ?: outer.runtime,
						own.refusal ?: outer.refusal,
						own.has_nameless_jit || outer.has_nameless_jit,
						own.has_script || outer.has_script };
	}
	return stacks;
}

static void add_cause(GArray *causes, struct cause cause)
{
	for (guint index = 0; index < causes->len; index++) {
		struct cause *known = &g_array_index(causes, struct cause, index);

		if (known->runtime == cause.runtime && !g_strcmp0(known->refusal, cause.refusal)) {
			known->count += cause.count;
			return;
		}
	}
	g_array_append_val(causes, cause);
}

/* A walk often ends in generated code, so the process's other samples must say whose that is. */
static const struct unread_runtime *owner_of_jit(GHashTable *by_pid, const struct thread *thread)
{
	return g_hash_table_lookup(by_pid, GINT_TO_POINTER(thread->pid))
		       ?: unread_runtime_of_process(thread->process ? thread->process->name : NULL);
}

static GArray *find_causes(const struct recording *recording, const struct process_table *processes)
{
	GArray *causes = g_array_new(false, false, sizeof(struct cause));
	g_autofree struct evidence *stacks = examine_stacks(recording, processes);
	g_autofree uint32_t *own_stacks = g_new(uint32_t, recording->samples->len);
	g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
	bool has_wakers = view_has_wakers(recording);

	for (guint index = 0; index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);
		pid_t pid = recording_thread(recording, sample->thread)->pid;

		own_stacks[index] =
			has_wakers ? view_own_stack(recording, sample->stack) : sample->stack;
		if (stacks[own_stacks[index]].runtime)
			g_hash_table_insert(by_pid, GINT_TO_POINTER(pid),
					    (void *)stacks[own_stacks[index]].runtime);
	}
	for (guint index = 0; index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);
		const struct thread *thread = recording_thread(recording, sample->thread);
		struct evidence seen = stacks[own_stacks[index]];

		/* The user's own code is in sight, and calls the other runtime as a library. */
		if (seen.has_script)
			continue;
		if (seen.refusal)
			add_cause(causes, (struct cause){ NULL, seen.refusal, sample->count });
		else if (seen.runtime && (seen.has_nameless_jit || !seen.runtime->writes_perf_map))
			add_cause(causes, (struct cause){ seen.runtime, NULL, sample->count });
		else if (seen.has_nameless_jit)
			add_cause(causes, (struct cause){ owner_of_jit(by_pid, thread), NULL,
							  sample->count });
	}
	return causes;
}

/* "87% of the samples", "2 of the 11 threads" */
static char *describe_part(const struct recording *recording, uint64_t count, bool has_figures)
{
	g_autofree char *share = amount_share(count, recording->reported),
			*subject = amount_subject(recording_unit(recording)),
			*threads = amount_counted(recording->reported, "thread");

	if (!has_figures)
		return g_strconcat("some of the ", subject, NULL);
	if (recording_is(recording, RECORDING_DUMP))
		return g_strdup_printf("%" G_GUINT64_FORMAT " of %s", count, threads);
	return g_strconcat(share, " of the ", subject, NULL);
}

static char *describe_cause(const struct cause *cause, const char *part)
{
	const struct unread_runtime *runtime = cause->runtime;

	if (cause->refusal) {
		const char *supported = strchr(cause->refusal, '\n');

		return g_strdup_printf("No script functions or lines are shown for %s: %.*s. %s",
				       part, (int)runtime_refusal_cause_length(cause->refusal),
				       cause->refusal, supported ? supported + 1 : "");
	}
	if (!runtime)
		return g_strdup_printf("Generated code has no names, and is shown as " JIT_NAME
				       ", in %s. Have its JIT write /tmp/perf-PID.map.",
				       part);
	if (runtime->writes_perf_map)
		return g_strdup_printf("Functions have no names, and are shown as " JIT_NAME
				       ", in %s: %s wrote no perf map for them. %s",
				       part, runtime->name, runtime->remedy);
	return g_strdup_printf("transect cannot read the stacks of %s, so it shows only the "
			       "interpreter's native code for %s. %s",
			       runtime->name, part, runtime->remedy);
}

/* Idle threads fill a dump or wall time, so there a small share may be all of the program. */
static bool is_blind(const struct recording *recording, uint64_t count)
{
	bool counts_idle_threads =
		recording_is(recording, RECORDING_DUMP) || unit_is_time(recording_unit(recording));

	return (counts_idle_threads && !recording->runtimes->len) ||
	       (double)count * 100 >= (double)recording->reported * ALERT_MIN_PERCENT;
}

void unread_code_note(struct recording *recording, const struct process_table *processes,
		      bool has_figures)
{
	g_autoptr(GArray) causes = find_causes(recording, processes);

	for (guint index = 0; index < causes->len; index++) {
		const struct cause *cause = &g_array_index(causes, struct cause, index);
		g_autofree char *part = describe_part(recording, cause->count, has_figures),
				*text = describe_cause(cause, part);

		if ((double)cause->count * 100 < (double)recording->reported * NOTE_MIN_PERCENT)
			continue;
		if (is_blind(recording, cause->count))
			alert_add(recording, text, NULL);
		else
			recording_add_note(recording, text);
	}
}
