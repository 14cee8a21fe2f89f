#include "session/backend_choice.h"

#include "backend/bpf/backend.h"
#include "backend/bpf/maps/settings.h"
#include "backend/ptrace/backend.h"

struct driver *backend_open(struct capture_options *options, struct recording *recording,
			    GError **error)
{
	g_autoptr(GError) failure = NULL;
	struct driver *driver = options->backend == BACKEND_PTRACE
					? NULL
					: capture_new(options, recording, &failure);
	const char *needs_bpf;
	bool may_do_without =
		options->backend != BACKEND_BPF && (!failure || failure->domain == BPF_UNUSABLE);

	if (driver) {
		options->backend = BACKEND_BPF;
		return driver;
	}
	if (!may_do_without || !sampler_can(options, &needs_bpf)) {
		if (may_do_without && !failure)
			g_set_error(&failure, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
				    "%s needs BPF\nLeave out --backend host.", needs_bpf);
		else if (may_do_without)
			g_prefix_error(&failure, "%s needs BPF: ", needs_bpf);
		g_propagate_error(error, g_steal_pointer(&failure));
		return NULL;
	}
	options->backend = BACKEND_PTRACE;
	driver = sampler_new(options, recording, error);

	g_autofree char *cost = sampler_describe(options);
	g_autofree char *cause =
		failure ? g_strndup(failure->message, strcspn(failure->message, "\n")) : NULL;
	g_autofree char *note = g_strdup_printf("Without BPF%s%s%s, %s.", cause ? " (" : "",
						cause ?: "", cause ? ")" : "", cost);

	recording_add_note(recording, note);
	return driver;
}
