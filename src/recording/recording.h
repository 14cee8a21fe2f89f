/*
 * The in-memory model of a capture: frames, stacks, threads, samples and losses. It refers to no
 * live process or binary, and keeps every frame so that any view can be made from it.
 *
 * Objects are interned and referred to by index. Strings are escaped on the way in (see escape.h),
 * so all are valid UTF-8 without control characters; but they come from the target, and may hold
 * any markup.
 *
 * A frame or thread that is being added points to the caller's own language, mapping or process, or
 * to none. The recording copies those, so the caller holds nothing that a compaction could free.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "recording/frame/frame.h"
#include "recording/intern/table.h"
#include "recording/timeline.h"
#include "recording/trace.h"
#include "recording/unit.h"

/* The values of the enums in this file are stored in recordings. */

/* Stacks form a tree: each is its innermost frame on top of a shorter stack. */
#define STACK_EMPTY 0

struct stack {
	uint32_t caller;
	uint32_t frame;
};

/* `pid` and `start_ns` identify a process. The strings may be NULL. */
struct process_info {
	int64_t pid;
	uint64_t start_ns; /* since boot; 0 if unknown */
	const char *name;
	const char *container_id;
	const char *service;
};

struct thread {
	const char *name; /* empty, and the ids 0, where an imported file does not say */
	int32_t pid;
	int32_t tid;
	/* These may be NULL. */
	const struct process_info *process;
	const char *script_name; /* the name that the program gave it, as opposed to the kernel's */
};

/* Such as route=/cart. Neither is NULL. */
struct tag {
	const char *name, *value;
};

#define TAGS_MAX 64

struct tag_set {
	size_t count;
	struct tag tags[]; /* sorted by name */
};

/* What an interpreter schedules on a thread: a coroutine or a fiber. The strings may be NULL. */
struct task_info {
	const char *name;
	const char *kind; /* the runtime's word for it */
	uint64_t id; /* tells tasks of one name apart; 0 merges them */
};

/* Sums up to this are exact in a double, which is all that JSON readers have. */
#define RECORDING_COUNT_MAX (1ULL << 53)

struct sample {
	uint64_t time_ns; /* the start of its time slice */
	uint32_t thread;
	uint32_t stack;
	uint64_t count;
	/* From recording_add_tags() and recording_add_task(); 0 for none. No mode sets them. */
	uint32_t tags, task : 28;
	uint32_t scheduling : 4; /* enum scheduling, of wall and off-CPU time; see state/state.h */
};

/* Starts a note that is an alert: see text/alert.h. */
#define NOTE_ALERT_MARK "Warning: "

/* Bounds the work for each frame. */
#define OWN_PATHS_MAX_BYTES 16384

enum loss_effect {
	LOSS_DROPPED, /* samples that were taken and are not in the recording */
	LOSS_MISSED, /* recorded samples whose user or kernel stack is missing */
	LOSS_PARTIAL, /* recorded samples with frames or names missing */
	LOSS_EVENTS, /* anything other than samples */
	LOSS_EFFECTS,
};

struct loss {
	const char *code; /* its key, also in files and merges; never changes once released */
	const char *reason;
	const char *remedy; /* may be NULL */
	enum loss_effect effect;
	uint64_t count;
};

/* Events whose weight is at least `low`, and less than twice that. */
struct weight_range {
	uint64_t low, count, sum;
};

struct source {
	const char *path; /* as in frames */
	char *text; /* escaped, except for tabs and newlines */
	bool changed; /* modified after the process started, so line numbers may be off */
	bool is_partial; /* some lines are empty or missing, since they were left out: see
			    excerpts.h */
	uint64_t digest; /* of the whole text */
};

enum view_frames {
	VIEW_MIXED,
	VIEW_ALL,
	VIEW_SCRIPT,
	VIEW_NATIVE,
	VIEW_OWN,
	VIEW_KINDS,
};

/* How stacks are shown. */
struct view {
	enum view_frames frames;
	bool no_lines;
	bool delimited; /* a separator between user and kernel frames */
	bool annotated; /* _[k] on kernel frames, _[i] on inlined ones */
	bool addresses;
	bool by_stack; /* allocations in text, which are otherwise by operation */
	uint32_t depth; /* the number of innermost frames shown; 0 for all */
	uint32_t top; /* the number of most frequent stacks shown; 0 for all */
	/* These may be NULL. They take effect through recording_set_view(). */
	const char *own; /* the paths of own code, quoted as for a shell, in place of the default
			    rule */
	const char *hide; /* for display only: a pattern from a file could take unbounded time */
	/* Borrowed, and not stored. Without it, `hide` hides the frames with FRAME_WAS_HIDDEN. */
	const GRegex *hide_pattern;
};

/* The command that made a recording. */
enum recording_kind {
	RECORDING_IMPORTED, /* from another tool's file, or merged from several kinds */
	RECORDING_PROFILE,
	RECORDING_TOP,
	RECORDING_TIMELINE,
	RECORDING_TRACE,
	RECORDING_ALLOC,
	RECORDING_DUMP,
	RECORDING_KINDS,
};

/* The options of a trace. */
enum traced_flags {
	TRACED_CALLS = 1 << 0,
	TRACED_LINES = 1 << 1,
	TRACED_GC = 1 << 2,
	TRACED_OBJECTS = 1 << 3,
	TRACED_IMPORTS = 1 << 4,
	TRACED_FLOW = 1 << 5,
	TRACED_SLOW_CALLS = 1 << 6, /* --slower-than */
};

/* An importer's guess at what the first field of folded stacks is. */
enum roots_guess {
	GUESSED_NOTHING,
	GUESSED_THREADS,
	GUESSED_FRAMES,
};

/* Describes the whole recording. Strings come from recording_string(), and may be NULL. */
struct metadata {
	enum recording_kind kind;
	struct unit unit; /* set by recording_set_unit() */
	unsigned int traced_flags;

	const char *event; /* as given to -e */
	const char *command_line; /* transect's */
	const char *target; /* the profiled program's command line, or some other title */
	const char *target_arguments; /* the target, --own and --hide, quoted as for a shell */
	const char *heading; /* the first line of text output */
	const char *host;
	const char *kernel;
	const char *version; /* of transect */
	const char *filter; /* the options that left samples out */
	uint64_t start_unix_ns; /* these four are 0 if unknown */
	uint64_t duration_ns;
	uint64_t period_ns; /* the time that a count of one stands for */
	uint64_t slice_ns;
	uint64_t from_ns, to_ns; /* what --from and --to kept; see range.h */
	uint64_t taken; /* = reported + dropped + filtered_out */
	uint64_t filtered_out;
	uint64_t min_wait_ns; /* of a timeline: shorter waits have no stack */
	uint64_t min_slice_ns; /* of a trace: shorter calls are only in the sums */
	uint64_t sample_bytes; /* of allocations: the mean distance, or 0 if all are counted */
	uint64_t peak_ns;
	uint64_t spent_in_kernel_ns; /* by the BPF programs; measured only with --max-overhead */
	uint64_t counted_in_kernel; /* samples that cost only an increment in a BPF map */
	bool whole_run; /* it covers a launched command from start to end */
	bool complete; /* capture ended normally */
	enum roots_guess guess; /* not stored */
	struct view view; /* what the recording command was asked to show */
};

struct compaction;

/* Lets a holder of frame ids remap them during a compaction. */
struct frames_listener {
	void (*on_compaction)(void *context, const struct compaction *compaction);
	void *context;
};

struct recording {
	struct metadata metadata;
	GPtrArray *frames;
	GArray *stacks;
	GPtrArray *threads;
	GArray *samples; /* in no order; several may have the same time, thread and stack */
	GPtrArray *languages; /* of struct language */
	struct intern_table mappings, processes, tag_sets, tasks;
	GArray *revised_processes; /* ids of the processes whose strings changed, in order */
	GArray *revised_threads; /* the same for threads */
	GArray *losses;
	GPtrArray *runtimes; /* their names */
	GPtrArray *notes; /* sentences on the limits of this kind of capture */
	GArray *sources;
	guint source_updates;
	GHashTable *file_titles; /* path -> title: see recording_set_file_title() */
	GArray *weights; /* of struct weight_range */
	struct timeline timeline;
	struct trace trace;
	GArray *revised; /* the id of each frame that has been revised, in order */
	uint64_t reported; /* the sum over `samples` */
	struct frames_listener frames_listener;

	/* Private. */
	GHashTable *strings; /* see intern/string_pool.h */
	GHashTable *frame_ids;
	GHashTable *stack_ids;
	GHashTable *thread_ids;
	char **own_paths; /* parsed from `metadata.view`; may be NULL */
	guint sealed; /* samples before this index are never merged or moved */
	guint merged; /* how many unsealed samples the last merge left */
};

typedef struct recording Recording; /* for g_autoptr */

struct recording *recording_new(void);
void recording_free(struct recording *recording);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/* The escaped copy of a string, or NULL for NULL. Equal strings give the same pointer. */
const char *recording_string(struct recording *recording, const char *string);

/* The same, but freed by a compaction that does not keep it. Frames and threads use these. */
const char *recording_transient_string(struct recording *recording, const char *string);

/* These copy what they are given. Tags beyond TAGS_MAX are ignored. */
uint32_t recording_add_frame(struct recording *recording, const struct frame *frame);
uint32_t recording_add_stack(struct recording *recording, uint32_t caller, uint32_t frame);
uint32_t recording_add_thread(struct recording *recording, const struct thread *thread);
void recording_add_sample(struct recording *recording, const struct sample *sample);
uint32_t recording_add_tags(struct recording *recording, const struct tag *tags, size_t count);
uint32_t recording_add_task(struct recording *recording, const struct task_info *task);
void recording_add_loss(struct recording *recording, const struct loss *loss);
void recording_add_runtime(struct recording *recording, const char *name);
void recording_add_note(struct recording *recording, const char *note);
void recording_add_note_as_is(struct recording *recording, const char *note); /* even an alert */
/* "add" is for a new path. "update" also replaces a different text, and marks it changed. */
void recording_update_source(struct recording *recording, const char *path, const char *text,
			     bool changed);
void recording_add_source(struct recording *recording, const char *path, const char *text,
			  bool changed);
/* The same for one that may be partial. */
void recording_copy_source(struct recording *recording, const struct source *source);
/*
 * Gives the frames of a path their `file_title`, unless they have one or either string is NULL. A
 * title that another path has gets the file's name added.
 */
void recording_set_file_title(struct recording *recording, const char *path, const char *title);

/*
 * Adding a frame or a thread calls these. Each returns the recording's copy, or NULL for NULL. A
 * language is identified by its name. A known process is updated from the non-NULL strings, so it
 * has the name of its last exec. Strings of mappings, processes, tags and tasks are cut at 16 KiB.
 */
const struct language *recording_add_language(struct recording *recording,
					      const struct language *language);
const struct file_mapping *recording_add_mapping(struct recording *recording,
						 const struct file_mapping *mapping);
const struct process_info *recording_add_process(struct recording *recording,
						 const struct process_info *process);

/* NULL if the recording has no language of that name. */
const struct language *recording_find_language(const struct recording *recording, const char *name);

/*
 * Copies `view` to `metadata.view`, and classifies all frames, now and later, by it and the other
 * metadata. A malformed list of paths counts as none. No store may be open on the recording.
 */
void recording_set_view(struct recording *recording, const struct view *view);

/* By name, any unit can be set, such as "arg2 units": see struct unit. The name is copied. */
void recording_set_unit(struct recording *recording, enum unit_kind kind);
void recording_set_unit_by_name(struct recording *recording, const char *name);

/* Merges the samples that were added since the last call, and then never moves them again. */
void recording_seal_samples(struct recording *recording);

/* These three must not be used while a store is open on the recording. */
void recording_drop_samples_before(struct recording *recording, uint64_t time_ns);
void recording_shift(struct recording *recording, int64_t offset_ns); /* moves timestamps */
void recording_empty(struct recording *recording); /* keeps frames, stacks, sources and notes */

/* Sets `metadata.taken` to the sum of what is reported, filtered out and dropped. */
void recording_update_taken(struct recording *recording);

/* For readers of files, where ids are given: these append, and never deduplicate. */
void recording_append_stack(struct recording *recording, uint32_t caller, uint32_t frame);
void recording_append_thread(struct recording *recording, const struct thread *thread);
void recording_append_sample(struct recording *recording, const struct sample *sample);

/* Adds a frame without interning it, because it may be revised with a name of its own later. */
uint32_t recording_add_provisional_frame(struct recording *recording, const struct frame *frame);

/* Gives a thread the `script_name` that was not known when it was added. */
void recording_name_thread(struct recording *recording, uint32_t id, const char *script_name);

/* Changes a frame in every stack that has it. */
void recording_revise_frame(struct recording *recording, uint32_t id, const struct frame *frame);

/* The `kind` of the public views: the language's name, or "native", "kernel" and so on. */
const char *frame_kind_name(const struct frame *frame);

/* The reverse. `language` is the one of that name, if any. Returns false for an unknown name. */
bool frame_set_kind_by_name(struct frame *frame, const char *name, const struct language *language);

/* "profile", "trace" and so on; NULL for RECORDING_IMPORTED. */
const char *recording_kind_name(enum recording_kind kind);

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

static inline const struct sample *recording_sample(const struct recording *recording, guint index)
{
	return &g_array_index(recording->samples, struct sample, index);
}

/* These two return NULL for the id 0. */
static inline const struct tag_set *recording_tags(const struct recording *recording, uint32_t id)
{
	return intern_table_get(&recording->tag_sets, id);
}

static inline const struct task_info *recording_task(const struct recording *recording, uint32_t id)
{
	return intern_table_get(&recording->tasks, id);
}

static inline struct unit recording_unit(const struct recording *recording)
{
	return recording->metadata.unit;
}

static inline bool recording_counts_samples(const struct recording *recording)
{
	return recording_unit(recording).kind == UNIT_SAMPLES;
}

static inline bool recording_is_cpu_time(const struct recording *recording)
{
	return recording->metadata.period_ns && (recording_counts_samples(recording) ||
						 recording_unit(recording).kind == UNIT_CPU_US);
}

/* Whether its target was a command that transect ran. */
static inline bool recording_was_launched(const struct recording *recording)
{
	return recording->metadata.command_line && strstr(recording->metadata.command_line, " -- ");
}

static inline bool recording_is(const struct recording *recording, enum recording_kind kind)
{
	return recording->metadata.kind == kind;
}

/* Whether it has any of the tables of trace.h. */
static inline bool recording_has_trace(const struct recording *recording)
{
	return recording_is(recording, RECORDING_TRACE) || recording_is(recording, RECORDING_ALLOC);
}

static inline bool recording_traces(const struct recording *recording, enum traced_flags flag)
{
	return recording->metadata.traced_flags & flag;
}
