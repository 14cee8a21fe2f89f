/* transect alloc: which stacks allocate, in what sizes, and what is not freed. */
#include "mode/alloc/alloc.h"
#include "abi/heap.h"
#include "cli/commands.h"
#include "cli/options/messages.h"
#include "cli/run.h"

#define DEFAULT_SAMPLE_BYTES (512 * 1024L)
#define DEFAULT_LIVE_BLOCKS (1 << 21)
#define DEFAULT_BUFFER_KIB 16384

struct alloc_command {
	struct run run;
	bool exact, live, peak, objects;
	int64_t sample_bytes; /* 0 if not given */
	struct alloc_options options;
};

static const char introduction[] =
	"usage: transect alloc [options] [SECONDS] TARGET\n"
	"\n"
	"Attributes allocations to the script or native code that makes them.\n"
	"TARGET is one of the first options, or -- COMMAND.\n"
	"\n"
	"Examples:\n"
	"  sudo transect alloc -- ./app                          the lines that allocate\n"
	"  sudo transect alloc --live --inject -p 185 -o a.html  what is not freed, and grows\n"
	"  sudo transect alloc --exact --by stack -p 185 5       every call; loads nothing; slow\n";

#define FIELD(name) offsetof(struct alloc_command, name)

static const struct option_spec alloc_options[] = {
	{ "exact", 0, NULL, option_flag, FIELD(exact),
	  "count every call of the allocator, slowly" },
	{ "sample-bytes", 0, "SIZE", option_size, FIELD(sample_bytes),
	  "the mean distance between samples (512K)", 1, HEAP_SAMPLE_BYTES_MAX },
	{ "inject", 0, NULL, option_flag, FIELD(options.shim.inject),
	  "load the shim into a running process" },
	{ "objects", 0, NULL, option_flag, FIELD(objects),
	  "sample the slots of an interpreter's object heap too" },
	{ "live", 0, NULL, option_flag, FIELD(live), "show what was not freed, with its age" },
	{ "peak", 0, NULL, option_flag, FIELD(peak), "show what was held at the high-water mark" },
	{ "live-blocks", 0, "N", option_number, FIELD(options.live_blocks),
	  "track up to N blocks until they are freed (2097152)", 1, 1 << 24 },
	{ "buffer-size", 0, "KIB", option_number, FIELD(run.sampling.buffer_kib),
	  "the size of the ring buffer (16384)", 64, 1 << 20 },
	{ 0 },
};

static char *heading(const struct run *run, const char *target_name, bool is_brief)
{
	const struct alloc_command *command = run->command;
	g_autofree char *distance = heap_format_bytes((int64_t)command->options.shim.sample_bytes);

	if (command->exact)
		return g_strdup_printf("Counting every allocation of %s", target_name);
	return g_strdup_printf("Sampling at every %s allocated by %s", distance, target_name);
}

/* Printed after the heading, which scripts wait for as the sign that capture has begun. */
static void warn_of_cost(struct run *run)
{
	const struct alloc_command *command = run->command;

	if (!command->options.shim.shim_path)
		message_warn(command->exact
				     ? "--exact adds microseconds to each allocation, which is "
				       "slow for a program that makes many\n"
				       "Sampling at launch, or with --inject, adds nanoseconds."
				     : "without --inject, each call of the allocator is slowed by "
				       "a probe, sampled or not\n"
				       "--inject adds nanoseconds, and sees an interpreter's "
				       "small objects too.");
}

static bool check(const struct alloc_command *command, GError **error)
{
	const struct target_arguments *target = &command->run.target;
	bool inject = command->options.shim.inject;

	if (!target_require(target, "alloc", error))
		return false;
	if (command->objects && !command->exact && !target->command && !inject)
		return usage_error(
			error, "--objects needs the shim\nAdd --inject, or launch the program.");
	if (command->run.continuous.max_overhead_percent > 0 &&
	    (command->exact || (!target->command && !inject)))
		return usage_error(error, "--max-overhead needs the shim, since a probe costs the "
					  "same at any rate\nAdd --inject, or launch the program.");
	return options_exclude(command->live, "--live", command->peak, "--peak", error) &&
	       options_exclude(command->exact, "--exact", command->sample_bytes, "--sample-bytes",
			       error) &&
	       options_exclude(command->exact, "--exact", inject, "--inject", error) &&
	       options_exclude(command->exact, "--exact", command->objects, "--objects", error);
}

static bool prepare(struct run *run, GError **error)
{
	struct alloc_command *command = run->command;
	struct shim_options *shim = &command->options.shim;
	bool needs_shim = !command->exact && (run->target.command || shim->inject);

	shim->sample_bytes = command->exact ? 0 : command->sample_bytes ?: DEFAULT_SAMPLE_BYTES;
	shim->hooked = command->objects ? TRACE_OBJECTS : 0;
	shim->replaces_malloc = run->target.command;
	if (!check(command, error) || !shim_config_prepare(shim, needs_shim, error))
		return false;
	for (const struct runtime_type *const *type = runtime_types; command->objects && *type;
	     type++)
		if ((*type)->objects_caution)
			message_warn((*type)->objects_caution);
	if (needs_shim && run->target.command)
		run->target.variables = shim_config_variables(shim);
	run->session.options = sampling_pipeline_options(&run->sampling, &run->outputs);
	shim->target = &run->session.options.config.target;
	run->heading = heading;
	command->options.measure = command->live   ? HEAP_LIVE_BYTES
				   : command->peak ? HEAP_PEAK_BYTES
						   : HEAP_ALLOCATED_BYTES;
	run->session.options.modes[0] = alloc_mode_new(&command->options);
	run->on_start = warn_of_cost;
	return true;
}

int command_alloc(int count, char **arguments)
{
	struct alloc_command command = { RUN_INIT(RECORDING_ALLOC, &command),
					 .options.live_blocks = DEFAULT_LIVE_BLOCKS };
	const struct option_group groups[] = {
		{ "Target", target_options, &command.run.target },
		{ "Allocations", alloc_options, &command },
		{ NULL, backend_options, &command.run.sampling },
		{ "Continuous mode", continuous_options, &command.run.continuous },
		{ "Output", output_options, &command.run.outputs },
		{ NULL, view_options, &command.run.outputs },
		{ NULL, heap_view_options, &command.run.outputs },
	};
	struct command_line line = { "alloc", introduction, groups, G_N_ELEMENTS(groups) };

	command.run.sampling.buffer_kib = DEFAULT_BUFFER_KIB;
	command.run.outputs.has_summary = true;

	int status = run_command(&command.run, &line, count, arguments, prepare);

	g_free(command.options.shim.shim_path);
	return status;
}
