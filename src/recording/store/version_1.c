/*
 * What format 1 does differently. It lacks the tables of details.c, so its languages are this
 * build's. It keys a loss by its reason, which is given its code here.
 */
#include "recording/losses.h"
#include "recording/store/store_private.h"
#include "recording/trace_losses.h"

/*
 * Reasons that a format 1 file may have, and that this build words differently. The recording tests
 * try every reason, and fail if a rewording is missing here.
 */
static const struct loss former_losses[] = {
	{ "tool_ids_taken", "processes without calls or lines, because tools 3 and 4 of "
			    "sys.monitoring were both taken" },
};

/* An unknown reason is its own code, so it merges only with itself. */
const char *store_version_1_loss_code(const char *reason)
{
	for (size_t index = 0; index < G_N_ELEMENTS(former_losses); index++)
		if (g_str_equal(reason, former_losses[index].reason))
			return former_losses[index].code;
	return losses_code_of(reason) ?: trace_losses_code_of(reason) ?: reason;
}
