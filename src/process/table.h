/* The processes being sampled: what each runs, kept in step with side-band news and the kernel. */
#pragma once

#include "backend/bpf/attach/sideband.h"
#include "backend/bpf/maps/task_maps.h"
#include "process/code_cache.h"
#include "symbolize/stack_cache.h"

struct subject {
	pid_t pid;
	struct image *image; /* the latest; never NULL */
	/* For the resolver. The kernel's ids are unique to a process, and end with it. */
	struct stack_cache stacks;
	struct code_cache *codes;

	/* Private. */
	u64 published_ns;
	struct task_table table;
	bool unpublished;
	bool exited;
};

struct subjects;

/* All arguments are borrowed. Without BPF, there are no `loader` and no `sideband`. */
struct subjects *subjects_new(const struct capture_options *options, struct bpf_loader *loader,
			      struct sideband *sideband, struct recording *recording);
void subjects_free(struct subjects *subjects);

/* Follows a running process from now on. Returns false, with errno, if it cannot be inspected. */
bool subjects_adopt(struct subjects *subjects, pid_t pid, bool held);

/* Applies the side-band news, and tells the kernel what changed. */
void subjects_update(struct subjects *subjects);

/* The subject that a record from that time belongs to. Adopts it if need be. */
struct subject *subjects_get(struct subjects *subjects, pid_t pid, u64 time_ns);

/* In place of that where there is no news: `born_ns` is the time of the last fork or exec. */
struct subject *subjects_born_at(struct subjects *subjects, pid_t pid, u64 born_ns);

void subject_take_code(const struct subject *subject, const struct code_record *record,
		       const struct snapshot *memory);

struct image *subject_image_at(const struct subject *subject, u64 time_ns);

/* The latest of a process, or NULL; and of each that has not been found to have exited. */
const struct image *subjects_image(const struct subjects *subjects, pid_t pid);
void subjects_for_each_image(const struct subjects *subjects, image_callback *callback,
			     void *context);

/* The image that a sample ran in. Repairs what the sample shows to be out of date. */
struct image *subjects_image_of(struct subjects *subjects, struct subject *subject,
				const struct sample_record *sample);

/* Reads the mappings again, after meeting an unknown address. Returns whether any were new. */
bool subjects_reread(struct subjects *subjects, struct subject *subject);

/* Makes the kernel send a process's stacks anew, because the names in them have changed. */
void subjects_forget_stacks(struct subjects *subjects, pid_t pid);

/* Drops the old stacks, and makes the others old; and then numbers all anew. */
void subjects_age_stacks(struct subjects *subjects);
void subjects_keep_stacks(struct subjects *subjects, struct compaction *compaction);

/* The processes that have begun to be followed since the last call. The caller frees the array. */
GArray *subjects_take_newcomers(struct subjects *subjects);

/* Whether any process has begun or called exec since the last sweep. */
bool subjects_have_churned(const struct subjects *subjects);

/* Forgets what ended before the last sweep. Collect all records and counts between sweeps. */
void subjects_sweep(struct subjects *subjects);

/* How many are still running. */
unsigned int subjects_count_running(const struct subjects *subjects);
