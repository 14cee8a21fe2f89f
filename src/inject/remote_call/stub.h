/*
 * The stub in a target: where it fits, and which thread may still be running it.
 *
 * It goes into the padding between the end of a file's code and the end of that page, so no code
 * of the program's is overwritten. It is erased afterwards. If the tracer dies first, it stays,
 * with the id of its thread, and is not written again until that thread is known to have left it.
 */
#pragma once

#include "inject/remote_call/held_thread.h"
#include "inject/remote_call/stub_layout.h"
#include "process/modules.h"

/* Labels in stub_x86_64.S. */
extern const u8 stub_start[], stub_map[], stub_mapped[], stub_open[], stub_call[], stub_paused[],
	stub_unmapped[], stub_write[], stub_written[], stub_end[];

struct stub_data {
	u64 magic;
	u64 user; /* the thread's id in its own PID namespace */
	u64 stack; /* or 0 */
	/* With which the thread goes on. */
	u64 mask, rip, rsp, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11;
	u64 ends_by_handler; /* the system call that it repeats fails instead if a handler runs */
	struct timespec no_time;
};

struct stub {
	struct span place;
	int fd; /* of the file that is mapped there; borrowed */
	u64 file_offset;
};

/* The file must be one that is never unloaded. Returns false if it has too little padding. */
bool stub_place_in(struct stub *stub, const struct mapped_module *file);

/* Where one of the labels is in the target. */
u64 stub_address(const struct stub *stub, const u8 *label);

/* `magic`, `user` and `stack` are filled in. */
bool stub_install(const struct stub *stub, const struct held_thread *thread, struct stub_data data);
bool stub_note_stack(const struct stub *stub, const struct held_thread *thread, u64 stack);
void stub_erase(const struct stub *stub, const struct held_thread *thread);

/* The live thread that an installed stub was last given to, or 0. */
pid_t stub_user(const struct stub *stub, pid_t pid);

/* Whether that thread, which is blocked or stopped here, can still come to run the stub. */
bool stub_is_in_use(const struct stub *stub, pid_t user, u64 pc, u64 sp);
