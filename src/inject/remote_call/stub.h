/*
 * Installs the remote call stub in a target, and tracks which thread may still be running it.
 *
 * The stub goes into the padding between the end of a file's code and the end of that page, so it
 * overwrites none of the program's code. It is erased afterwards. If the tracer dies first, the
 * stub stays, with its thread's id, and is not overwritten until that thread is known to have left
 * it.
 */
#pragma once

#include "inject/remote_call/held_thread.h"
#include "inject/remote_call/stub_layout.h"
#include "process/modules.h"

/* Labels in stub_code.S. */
extern const u8 stub_start[], stub_map[], stub_mapped[], stub_open[], stub_call[], stub_paused[],
	stub_unmapped[], stub_write[], stub_written[], stub_end[];

struct stub {
	struct span place;
	int fd; /* the file that is mapped at `place`; borrowed */
	u64 file_offset;
};

/* Places the stub in `file`, which must never be unloaded. False if it has too little padding. */
bool stub_place_in(struct stub *stub, const struct mapped_module *file);

/* The address in the target of one of the labels above. */
u64 stub_address(const struct stub *stub, const u8 *label);

/* Writes the stub, with `magic`, `user` and `stack` filled in. Fails with errno set. */
bool stub_install(const struct stub *stub, const struct held_thread *thread, struct stub_data data);
bool stub_note_stack(const struct stub *stub, const struct held_thread *thread, u64 stack);
void stub_erase(const struct stub *stub, const struct held_thread *thread);

/* The live thread that an installed stub was last set up for, or 0. */
pid_t stub_owner_tid(const struct stub *stub, pid_t pid);

/* Whether the thread `user`, blocked or stopped at `pc` and `sp`, may yet run the stub's code. */
bool stub_is_in_use(const struct stub *stub, pid_t user, u64 pc, u64 sp);
