#include "mode/trace/cautions.h"

#include "runtime/runtime.h"

static void give(struct trace_context *trace_context, enum runtime_id id,
		 const struct hook_cautions *cautions)
{
	for (unsigned int topic = 0; topic < HOOK_WARNINGS_MAX; topic++) {
		if (!cautions->warnings[topic] || trace_context->warnings_given[id] & 1U << topic)
			continue;
		trace_context->warnings_given[id] |= 1U << topic;
		g_message("%s", cautions->warnings[topic]);
	}
	for (size_t index = 0; index < HOOK_NOTES_MAX; index++)
		if (cautions->notes[index])
			recording_add_note(trace_context->recording, cautions->notes[index]);
	if (cautions->final_note)
		trace_context->aftermaths[id] = cautions->final_note;
}

void cautions_give(struct trace_context *trace_context, const char *runtime, bool is_injected)
{
	const struct shim_options *options = trace_context->options;
	struct hook_request request = { .build = runtime,
					.counted = options->counted,
					.hooked = options->hooked,
					.has_only = options->only,
					.is_injected = is_injected };

	for (const struct runtime_type *const *type = runtime_types; options->shim_path && *type;
	     type++) {
		struct hook_cautions cautions = { 0 };

		if ((*type)->list_cautions)
			(*type)->list_cautions(&request, &cautions);
		give(trace_context, (*type)->id, &cautions);
	}
}

void cautions_add_final_notes(const struct trace_context *trace_context)
{
	for (size_t id = 0; id < RUNTIME_IDS; id++)
		if (trace_context->aftermaths[id])
			recording_add_note(trace_context->recording, trace_context->aftermaths[id]);
}
