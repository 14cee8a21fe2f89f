/* How transect, py-spy, rbspy and Austin spell the fields of a folded stack. */
#pragma once

#include "recording/recording.h"

/* Some of these tools' spellings could be plain names in the files of others. */
enum dialect {
	DIALECT_ANY,
	DIALECT_RBSPY,
	DIALECT_AUSTIN,
};

struct spellings;

/* Whether a text of folded stacks has a frame that only rbspy would write. */
bool spellings_show_rbspy(const char *text);

struct spellings *spellings_new(enum dialect dialect);
void spellings_free(struct spellings *spellings);

uint32_t spellings_add_frame(const struct spellings *spellings, struct recording *recording,
			     const char *field, bool in_kernel);

/*
 * Takes from the start of a stack the fields that plainly name a process or a thread, as strsep()
 * would, and returns whether there were any. The name points into the stack.
 */
bool spellings_take_thread(const struct spellings *spellings, char **stack, struct thread *thread);
