/* How transect, py-spy, rbspy and Austin spell the fields of a folded stack. */
#pragma once

#include "recording/recording.h"
#include "runtime/languages.h"

struct spellings;

/* The dialect that a text of folded stacks gives away by its frames, or NULL. */
const char *spellings_find_dialect(const char *text);

/* `dialect` may be NULL. */
struct spellings *spellings_new(const char *dialect);
void spellings_free(struct spellings *spellings);

uint32_t spellings_add_frame(const struct spellings *spellings, struct recording *recording,
			     const char *field, bool in_kernel);

/*
 * Takes from the start of a stack the fields that plainly name a process or a thread, as strsep()
 * would, and returns whether there were any. The name points into the stack.
 */
bool spellings_take_thread(const struct spellings *spellings, char **stack, struct thread *thread);
