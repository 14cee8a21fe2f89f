/* A profile as a request to Grafana Pyroscope. */
#pragma once

#include "format/formats.h"

#define PYROSCOPE_PATH "/push.v1.PusherService/Push"

/* Whether it is "name=value", with a name that Pyroscope allows. */
bool pyroscope_is_label(const char *text);

/*
 * One series for each container, or with `service` NULL for each service too. `labels`, which may
 * be NULL, are added to each, and come before our own.
 */
GBytes *pyroscope_request(const struct report_options *options, const struct recording *recording,
			  const char *service, const GPtrArray *labels);
