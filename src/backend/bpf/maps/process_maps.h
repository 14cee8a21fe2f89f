/* The BPF maps `processes`, of those to follow, and `layouts`, of what each has mapped. */
#pragma once

#include "backend/bpf/load/loader.h"
#include "process/image.h"

/* Returns false if the map is full. With `awaits_exec`, nothing is counted before the exec. */
bool process_maps_add(const struct bpf_loader *loader, pid_t pid, bool awaits_exec);
void process_maps_remove(const struct bpf_loader *loader, pid_t pid);
bool process_maps_has(const struct bpf_loader *loader, pid_t pid);

/* When BPF saw the process's last fork or exec; or 0. */
u64 process_maps_image_start_ns(const struct bpf_loader *loader, pid_t pid);

/*
 * Whether BPF has seen a fork or exec that began at `start_ns`, and none after `as_of_ns`. Also
 * true for a process that it began to follow without either.
 */
bool process_maps_have_caught_up(const struct bpf_loader *loader, pid_t pid, u64 start_ns,
				 u64 as_of_ns);

/* The pages that hold one version of a process's mappings. */
struct mapping_table {
	u32 id, pages;
};

/* Replaces `table` with a new one. Without it, every sample is deferred. */
bool process_maps_publish(const struct bpf_loader *loader, const struct image *image, u64 as_of_ns,
			  u32 id, struct mapping_table *table);
void process_maps_withdraw(const struct bpf_loader *loader, pid_t pid,
			   const struct mapping_table *table);

/* Removes processes that have exited, including those that user space never saw. */
void process_maps_reap(const struct bpf_loader *loader);
