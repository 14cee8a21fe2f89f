/*
 * The BPF maps that say which processes to follow (`tasks`), and what each has mapped (`spaces`).
 */
#pragma once

#include "backend/bpf/load/loader.h"
#include "process/image.h"

/* Adds `pid` to `tasks`, if absent. `held`: count nothing before its exec. False if full. */
bool tasks_add(const struct bpf_loader *loader, pid_t pid, bool held);
void tasks_remove(const struct bpf_loader *loader, pid_t pid);
bool tasks_has(const struct bpf_loader *loader, pid_t pid);

/* When BPF saw the process's last fork or exec; or 0. */
u64 tasks_born_ns(const struct bpf_loader *loader, pid_t pid);

/*
 * Whether BPF has seen a fork or exec that began at `start_ns`, and none after `as_of_ns`. Also
 * true for a process that it began to follow without either.
 */
bool tasks_have_caught_up(const struct bpf_loader *loader, pid_t pid, u64 start_ns, u64 as_of_ns);

/* The pages that hold one version of a process's mappings. */
struct mapping_table {
	u32 id, pages;
};

/* Replaces `table` with a new one. Without it, every sample is deferred. */
bool tasks_publish(const struct bpf_loader *loader, const struct image *image, u64 as_of_ns, u32 id,
		   struct mapping_table *table);
void tasks_withdraw(const struct bpf_loader *loader, pid_t pid, const struct mapping_table *table);

/* Removes processes that have exited, including those that user space never saw. */
void tasks_reap(const struct bpf_loader *loader);
