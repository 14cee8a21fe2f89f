/*
 * What a capture saw: frames, stacks, threads, samples and losses. It stands on its own, with no
 * reference to a live process or a binary, and keeps every frame so that any view can be made.
 *
 * Things are interned and known by index. Strings are bytes from the target, not to be trusted.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_PYTHON,
	FRAME_RUBY,
	FRAME_MARKER,
};

enum frame_flags {
	FRAME_ENGINE = 1 << 0, /* an interpreter's own code */
	FRAME_LOOP = 1 << 1, /* its evaluation loop */
	/* On `[truncated]`: which frames are missing. It matters only to views that show those. */
	FRAME_CUTS_NATIVE = 1 << 2,
	FRAME_CUTS_SCRIPT = 1 << 3,
};

struct frame {
	const char *name;
	/* These may be NULL. */
	const char *file; /* the source file as shown */
	const char *path; /* the same in full */
	const char *module; /* of native code */
	uint64_t address; /* 0 unless addresses were asked for */
	uint32_t offset; /* of `address` in the function */
	uint32_t line; /* 0 if unknown */
	uint32_t inlined_in; /* 1 + the frame that this is part of, which no stack holds; or 0 */
	uint16_t kind;
	uint16_t flags;
};

static inline bool frame_is_script(const struct frame *frame)
{
	return frame->kind == FRAME_PYTHON || frame->kind == FRAME_RUBY;
}

/* Stacks form a tree: each is its innermost frame on top of a shorter stack. */
#define STACK_EMPTY 0

struct stack {
	uint32_t caller;
	uint32_t frame;
};

struct thread {
	const char *name;
	int32_t pid;
	int32_t tid;
};

struct sample {
	uint64_t time_ns; /* the start of its time slice */
	uint32_t thread;
	uint32_t stack;
	uint64_t count;
};

enum loss_effect {
	LOSS_DROPPED, /* samples that were taken and are not in the recording */
	LOSS_MISSED, /* samples that are, with a half of the stack missing */
	LOSS_PARTIAL, /* samples that are, with frames or names missing */
	LOSS_EVENTS, /* anything other than samples */
};

struct loss {
	const char *reason;
	const char *remedy; /* may be NULL */
	enum loss_effect effect;
	uint64_t count;
};

struct recording {
	GPtrArray *frames;
	GArray *stacks;
	GPtrArray *threads;
	GPtrArray *samples;
	GArray *losses;
	GPtrArray *runtimes; /* their names */

	uint64_t duration_ns;
	uint64_t taken; /* as the kernel counted them */
	uint64_t reported; /* the sum over `samples` */
	uint64_t counted_in_kernel; /* those that cost one counter update */

	/* Private. */
	GStringChunk *strings;
	GHashTable *frame_ids;
	GHashTable *stack_ids;
	GHashTable *thread_ids;
	GHashTable *sample_set;
};

struct recording *recording_new(void);
void recording_free(struct recording *recording);

/* These copy what they are given. */
uint32_t recording_add_frame(struct recording *recording, const struct frame *frame);
uint32_t recording_add_stack(struct recording *recording, uint32_t caller, uint32_t frame);
uint32_t recording_add_thread(struct recording *recording, const struct thread *thread);
void recording_add_sample(struct recording *recording, const struct sample *sample);
void recording_add_loss(struct recording *recording, const struct loss *loss);
void recording_add_runtime(struct recording *recording, const char *name);

/* A frame that is shared with no equal one, because it may yet get a name of its own. */
uint32_t recording_add_provisional_frame(struct recording *recording, const struct frame *frame);

/* Changes a frame in every stack that has it. */
void recording_revise_frame(struct recording *recording, uint32_t id, const struct frame *frame);

uint64_t recording_loss_total(const struct recording *recording, enum loss_effect effect);

static inline const struct frame *recording_frame(const struct recording *recording, uint32_t id)
{
	return recording->frames->pdata[id];
}

static inline const struct stack *recording_stack(const struct recording *recording, uint32_t id)
{
	return &g_array_index(recording->stacks, struct stack, id);
}

static inline const struct thread *recording_thread(const struct recording *recording, uint32_t id)
{
	return recording->threads->pdata[id];
}
