/* Parses -e, --weight and -c into a struct event. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "process/event_spec.h"

/* `weight` is "argN" or NULL; `every` is 0 for the default period. Errors are G_OPTION_ERROR. */
bool event_option_parse(struct event *event, const char *text, const char *weight, uint64_t every,
			GError **error);
void event_option_clear(struct event *event);
