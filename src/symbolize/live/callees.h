/* The names by which script frames call functions, read from running processes and cached. */
#pragma once

#include "process/table.h"

struct callees;

/* The table is borrowed. */
struct callees *callees_new(struct process_table *processes);
void callees_free(struct callees *callees);

/* `image` is the one that ran the frame. The result is valid until the next call; or NULL. */
const struct script_callee *callees_find(struct callees *callees, struct process *process,
					 const struct image *image,
					 const struct script_frame *frame);
