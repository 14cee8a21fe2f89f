/* transect trace: exact calls, lines, collections, objects and imports. */
#include "mode/trace/trace.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/options/messages.h"
#include "cli/run.h"
#include "format/text/flow.h"
#include "recording/text/metadata.h"
#include "runtime/runtime.h"

#define BUFFER_KIB 16384

G_STATIC_ASSERT((int)TRACE_CALLS == TRACED_CALLS && (int)TRACE_FLOW == TRACED_FLOW);

struct trace_command {
	struct run run;
	bool kinds[TRACE_KINDS], c_methods, no_c_methods;
	int64_t slower_than_ns; /* -1 if not given */
	struct shim_options options;
	guint steps_shown;
	struct flow_log flow;
};

static const char introduction[] =
	"usage: transect trace [options] [SECONDS] TARGET\n"
	"\n"
	"Counts every call, line, collection, object or import of a %s program.\n"
	"TARGET is one of the first options, or -- COMMAND.\n"
	"\n"
	"Examples:\n"
	"  transect trace -- ./app                                  calls, with their times\n"
	"  transect trace --lines --only lib/ -- ./app              each line in one folder\n"
	"  sudo transect trace --gc -p 185 30                       pauses; loads nothing\n"
	"  sudo transect trace --inject --slower-than 50ms -p 185   slow calls, with stacks\n";

#define FIELD(name) offsetof(struct trace_command, name)

static const struct option_spec trace_options[] = {
	{ "calls", 0, NULL, option_flag, FIELD(kinds[0]),
	  "counts, times, latencies and callers (the default)" },
	{ "lines", 0, NULL, option_flag, FIELD(kinds[1]), "each line's hits and time" },
	{ "gc", 0, NULL, option_flag, FIELD(kinds[2]),
	  "each collection, and the stack that triggered it" },
	{ "objects", 0, NULL, option_flag, FIELD(kinds[3]),
	  "objects created and freed, by class and allocation site" },
	{ "imports", 0, NULL, option_flag, FIELD(kinds[4]),
	  "imports and requires, as a timed tree" },
	{ "flow", 0, NULL, option_flag, FIELD(kinds[5]), "a live log of entries and returns" },
	{ "only", 0, "PATTERN", option_strings, FIELD(options.only),
	  "only this function, file or folder/; a glob, repeatable" },
	{ "skip", 0, "PATTERN", option_strings, FIELD(options.skip), "all but this one" },
	{ "c-methods", 0, NULL, option_flag, FIELD(c_methods),
	  "with --only, count built-in methods (default for a command)" },
	{ "no-c-methods", 0, NULL, option_flag, FIELD(no_c_methods),
	  "do not, so other code keeps its speed (default with --inject)" },
	{ "slower-than", 0, "TIME", option_duration, FIELD(slower_than_ns),
	  "keep each call of at least TIME, with its stack", 0, 3600 * NS_PER_SECOND },
	{ "inject", 0, NULL, option_flag, FIELD(options.inject),
	  "load the shim into a running process" },
	{ "probes", 0, NULL, option_flag, FIELD(options.probes),
	  "say where the shim is, for bpftrace; alone, hook all events" },
	{ 0 },
};

static char *heading(const struct run *run, const char *target_name, bool is_brief)
{
	const struct trace_command *command = run->command;
	g_autofree char *what = metadata_name_traced(command->options.counted, "", ", ");

	return g_strdup_printf("Tracing %s of %s", what, target_name);
}

static void show_private_shims(const struct trace_command *command)
{
	const GArray *pids = command->run.target.pids;

	for (guint index = 0; command->options.inject && pids && index < pids->len; index++) {
		g_autofree char *path = trace_find_private_shim(g_array_index(pids, pid_t, index));

		if (path)
			fprintf(stderr, "Process %d cannot see that file. Its probes are in %s\n",
				g_array_index(pids, pid_t, index), path);
	}
}

/* Printed before any warning, since scripts read the path from the first line. */
static void print_shim_path(struct run *run)
{
	const struct trace_command *command = run->command;

	if (command->options.probes)
		fprintf(stderr, "Static probes are in %s\n", command->options.shim_path);
}

static bool begin(struct run *run, GError **error)
{
	const struct trace_command *command = run->command;

	/* enum traced_flags has the same bits as the shim's TRACE_* flags. */
	run->session.recording->metadata.traced_flags =
		command->options.counted | (command->slower_than_ns < 0 ? 0 : TRACED_SLOW_CALLS);
	if (command->options.probes)
		show_private_shims(command);
	return true;
}

/* Flow events beyond TRACE_STEPS_MAX are dropped once they have been printed. */
static void write_steps(void *context, FILE *file)
{
	struct trace_command *command = context;
	struct recording *recording = command->run.session.recording;
	struct trace *trace = &recording->trace;
	GArray *steps = trace->tables[TABLE_STEPS];

	flow_log_write(&command->flow, recording, command->steps_shown, file);
	command->steps_shown = MIN(steps->len, TRACE_STEPS_MAX);
	trace->steps_shown_only += steps->len - command->steps_shown;
	g_array_set_size(steps, command->steps_shown);
}

static void end(struct run *run)
{
	struct trace_command *command = run->command;
	struct recording *recording = run->session.recording;

	if (recording->trace.steps_shown_only && run->outputs.paths)
		recording_add_note(recording, "Files have only the first " G_STRINGIFY(
						      TRACE_STEPS_MAX) " events of the flow.");
	if (command->slower_than_ns >= 0 &&
	    recording->metadata.min_slice_ns > (uint64_t)command->slower_than_ns)
		recording_add_note(recording,
				   "So many calls were slow that only the slowest are kept.");
}

static bool has_empty(const GPtrArray *patterns)
{
	return patterns &&
	       g_ptr_array_find_with_equal_func((GPtrArray *)patterns, "", g_str_equal, NULL);
}

static bool check(const struct trace_command *command, GError **error)
{
	const struct shim_options *options = &command->options;
	const struct target_arguments *target = &command->run.target;

	if (!target_require(target, "trace", error))
		return false;
	if (options->probes && !target->command && !options->inject)
		return usage_error(error,
				   "--probes needs the shim\nAdd --inject, or launch the program.");
	if (target->tids && target->tids->len > SHIM_TIDS_MAX)
		return usage_error(error, "-L takes up to %d threads here\nUse -p for all.",
				   SHIM_TIDS_MAX);
	if (command->c_methods && command->no_c_methods)
		return usage_error(error, "--c-methods contradicts --no-c-methods\nGive only one.");
	if ((command->c_methods || command->no_c_methods) && !options->only)
		return usage_error(error, "--c-methods and --no-c-methods are for --only\n"
					  "Without that, built-in methods are always counted.");
	if (has_empty(options->only) || has_empty(options->skip))
		return usage_error(error, "--only and --skip take a name or a path, not ''");
	if ((options->only || options->skip) &&
	    !(options->hooked & (TRACE_STACK_KINDS | TRACE_OBJECTS)))
		return usage_error(
			error, "--only and --skip are for --calls, --lines, --objects and --flow");
	return true;
}

static void choose_kinds(struct trace_command *command)
{
	struct shim_options *options = &command->options;
	const struct outputs *outputs = &command->run.outputs;
	unsigned int named = command->slower_than_ns < 0 ? 0 : TRACE_CALLS;

	for (unsigned int bit = 0; bit < TRACE_KINDS; bit++)
		named |= (unsigned int)command->kinds[bit] << bit;
	options->counted = named ?: TRACE_CALLS;
	options->hooked = named || !options->probes ? options->counted : (1U << TRACE_KINDS) - 1;
	/* Hooking C methods slows the interpreter until it exits, so it is opt-in for --inject. */
	if (command->c_methods ||
	    (options->only && command->run.target.command && !command->no_c_methods))
		options->hooked |= TRACE_C_METHODS;
	options->min_slice_ns = command->slower_than_ns;
	/* Keep single calls for a Chrome trace, now or later. The threshold adapts upwards. */
	if (command->slower_than_ns < 0 && options->counted & TRACE_CALLS &&
	    (outputs->traits & FORMAT_SLICES || !g_strcmp0(outputs->report.table, "slices")))
		options->min_slice_ns = 0;
}

static bool prepare(struct run *run, GError **error)
{
	struct trace_command *command = run->command;
	struct shim_options *options = &command->options;
	struct outputs *outputs = &run->outputs;

	choose_kinds(command);
	/* The log is all that was asked for, and a summary would scroll its end away. */
	if (outputs->for_people && options->counted == TRACE_FLOW)
		outputs->stdout_format = &text_format;
	if (!check(command, error) ||
	    !shim_config_prepare(options, run->target.command || options->inject, error))
		return false;
	if (run->target.command)
		run->target.variables = shim_config_variables(options);
	run->session.options = sampling_pipeline_options(&run->sampling, outputs);
	options->target = &run->session.options.config.target;

	/* The mode reads the sources itself, for the code that it counts and not for stacks. */
	bool has_lines = options->counted & TRACE_LINES && !outputs->report.no_source;

	run->session.options.modes[0] =
		trace_mode_new(options, run->session.options.source_files || has_lines);
	run->session.options.source_files = false;
	run->heading = heading;
	run->before_open = print_shim_path;
	run->on_open = begin;
	run->on_stop = end;
	if (options->counted & TRACE_FLOW &&
	    (outputs->stdout_format == &text_format || outputs->for_people) &&
	    (!outputs->report.table || outputs->sort_names_table)) {
		run->text = (struct live_text){ write_steps, command };
		command->flow.view = outputs->report.view;
		options->steps_are_printed = true;
	}
	return true;
}

int command_trace(int count, char **arguments)
{
	struct trace_command command = { RUN_INIT(RECORDING_TRACE, &command),
					 .slower_than_ns = -1 };
	const struct option_group groups[] = {
		{ "Target", target_options, &command.run.target },
		{ "Events", trace_options, &command },
		{ "Output", output_options, &command.run.outputs },
		{ NULL, view_options, &command.run.outputs },
	};
	g_autofree char *titles = runtime_list_titles("or");
	g_autofree char *help = g_strdup_printf(introduction, titles);
	struct command_line line = { "trace", help, groups, G_N_ELEMENTS(groups) };
	command.run.sampling.buffer_kib = BUFFER_KIB;
	command.run.outputs.has_summary = true;

	int status = run_command(&command.run, &line, count, arguments, prepare);

	flow_log_clear(&command.flow);
	g_free(command.options.shim_path);
	g_clear_pointer(&command.options.only, g_ptr_array_unref);
	g_clear_pointer(&command.options.skip, g_ptr_array_unref);
	return status;
}
