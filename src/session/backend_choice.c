#include "session/backend_choice.h"

#include "backend/bpf/backend.h"
#include "backend/bpf/load/program_symbols.h"
#include "backend/bpf/load/settings.h"
#include "backend/ptrace/backend.h"

/* `failure` is why BPF cannot be used, or NULL if the user asked to do without it. */
static struct backend open_ptrace(const struct backend_context *context, const GError *failure,
				  GError **error)
{
	const char *unsupported = ptrace_backend_find_unsupported(context->config);

	if (unsupported && failure)
		g_set_error(error, failure->domain, failure->code, "%s needs BPF: %s", unsupported,
			    failure->message);
	else if (unsupported)
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "%s needs BPF\nLeave out --backend host.", unsupported);
	if (unsupported)
		return (struct backend){ 0 };

	g_autofree char *cost = ptrace_backend_describe(context->config);
	g_autofree char *cause =
		failure ? g_strdup_printf(" (%.*s)", (int)strcspn(failure->message, "\n"),
					  failure->message)
			: NULL;
	struct note_record note = { { RECORD_NOTE } };

	g_snprintf(note.text, sizeof(note.text), "Without BPF%s, %s.", cause ?: "", cost);
	event_emit(&context->sink, &note, sizeof(note));
	return ptrace_backend_open(context, error);
}

static struct backend open_either(const struct backend_context *context, GError **error)
{
	enum backend_kind kind = context->config->kind;
	g_autoptr(GError) failure = NULL;

	if (kind == BACKEND_PTRACE)
		return open_ptrace(context, NULL, error);

	struct backend backend = bpf_backend_open(context, &failure);

	if (failure && kind == BACKEND_ANY && failure->domain == BPF_UNUSABLE) {
		context->on_fallback(context->sink.context);
		return open_ptrace(context, failure, error);
	}
	if (failure)
		g_propagate_error(error, g_steal_pointer(&failure));
	return backend;
}

void backend_choose(struct pipeline_options *options)
{
	options->open_backend = open_either;
	if (options->config.kind != BACKEND_PTRACE && bpf_check_support(NULL))
		options->programs = (struct program_lister){ .list = bpf_programs_list,
							     .has_newer = bpf_programs_are_newer };
}
