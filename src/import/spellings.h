/* How transect, py-spy, rbspy and Austin spell the fields of a folded stack. */
#pragma once

#include "recording/recording.h"

struct spellings;

struct spellings *spellings_new(void);
void spellings_free(struct spellings *spellings);

uint32_t spellings_add_frame(const struct spellings *spellings, struct recording *recording,
			     const char *field, bool in_kernel);

/*
 * Takes from the start of a stack the fields that plainly name a process or a thread, as strsep()
 * would, and returns whether there were any. The name points into the stack.
 */
bool spellings_take_thread(const struct spellings *spellings, char **stack, struct thread *thread);
