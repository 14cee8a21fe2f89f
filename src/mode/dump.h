/* One stack for each thread: read in place if it does not run, and by the timer if it does. */
#pragma once

#include "backend/bpf/ring_reader.h"

/* The timers must be running. Adds a life for each thread to the recording. Returns how many. */
unsigned int dumper_run(struct bpf_loader *loader, struct collector *collector,
			struct recording *recording);

/* Gives one of the recording's lives its stack. */
void dumper_record(struct recording *recording, guint index, struct resolved_stack stack);
