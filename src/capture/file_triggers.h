/* An event that lies in a file, a function or a static probe, and so is attached to each process.
 */
#pragma once

#include "capture/image.h"
#include "capture/losses.h"
#include "capture/probes.h"

struct file_triggers;

/* Attaches `options->event` to the processes that are named. All arguments are borrowed. */
struct file_triggers *file_triggers_new(const struct capture_options *options,
					const struct probes *probes, GError **error);
void file_triggers_free(struct file_triggers *triggers);

/*
 * Keeps a process's probe on the file that it has mapped: call it often, for every image. Returns
 * why some of its events may pass unseen, if that is news.
 */
enum capture_loss file_triggers_follow(struct file_triggers *triggers, const struct image *image);

/* Returns how many processes' probes had ended with a thread. */
unsigned int file_triggers_renew(struct file_triggers *triggers, const struct probes *probes);

/* Detaches from processes that have not been followed since the last sweep. */
void file_triggers_sweep(struct file_triggers *triggers);
