/* Encodes a recording as the body of a Grafana Pyroscope push request. */
#pragma once

#include "format/formats.h"

#define PYROSCOPE_PATH "/push.v1.PusherService/Push"

/* Whether `text` is "name=value", with a label name that Pyroscope allows. */
bool pyroscope_is_label(const char *text);

/*
 * Returns a new request with one series per container, and per service too if `service` is NULL.
 * `labels`, which may be NULL, are added to every series and override transect's own.
 */
GBytes *pyroscope_request(const struct report_options *options, const struct recording *recording,
			  const char *service, const GPtrArray *labels);
