/* A capture: takes the target's stacks with BPF, into a recording. */
#pragma once

#include "backend/driver.h"
#include "backend/options.h"
#include "process/image.h"
#include "recording/recording.h"

/* Gets everything ready, so that starting cannot fail. `options` and `recording` are borrowed. */
struct driver *capture_new(const struct capture_options *options, struct recording *recording,
			   GError **error);

/* What a followed process runs now, or NULL. Valid until the next step. */
const struct image *capture_image(struct driver *driver, pid_t pid);
void capture_for_each_image(struct driver *driver, image_callback *callback, void *context);

/* With `options->taps` or `options->heap`. */
struct probe_events *capture_probe_events(struct driver *driver);
