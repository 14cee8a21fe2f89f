/* A frame of a stack: a line of a script function, a native or kernel function, or a marker. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "recording/frame/language.h"

/* The values of these two are stored in recordings. */
enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_MARKER,
	FRAME_SCRIPT,
	FRAME_KINDS,
};

enum frame_flags {
	FRAME_INTERPRETER = 1 << 0, /* an interpreter's own code */
	FRAME_EVAL_LOOP = 1 << 1, /* its evaluation loop */
	/* On `[truncated]`: which frames are missing. Views that hide those hide the marker too. */
	FRAME_CUTS_NATIVE = 1 << 2,
	FRAME_CUTS_SCRIPT = 1 << 3,
	FRAME_WAKER = 1 << 4, /* a marker: the frames after it are the waking thread's */
	FRAME_PROGRAM = 1 << 5, /* in the executable of a process that has no interpreter */
	FRAME_WAS_HIDDEN = 1 << 6, /* by --hide, when its recording was written */
};

/* Whose code a frame is, before --own. These are not stored. */
enum frame_origin {
	ORIGIN_NONE, /* a marker, or the kernel */
	ORIGIN_USER,
	ORIGIN_LIBRARY,
	ORIGIN_BUILTIN, /* a part of the language that scripts call by name */
	ORIGIN_INTERPRETER, /* the rest of an interpreter */
	ORIGIN_SYSTEM, /* the C library, the loader or an allocator */
};

#define FRAME_NAME_GC "[gc]"
#define FRAME_NAME_GIL "[gil]"
#define FRAME_NAME_TRUNCATED "[truncated]"
#define FRAME_NAME_UNKNOWN "[unknown]"

/* A mapping of a file's code, in the file's own virtual addresses or in those of a process. */
struct file_mapping {
	const char *path;
	const char *build_id; /* in hex; may be NULL */
	uint64_t start, end;
	uint64_t offset; /* of `start` in the file */
};

struct frame {
	const char *name;
	/* These may be NULL. */
	const char *file; /* the source file as shown */
	const char *path; /* the source file's full path */
	const char *module; /* of native code */
	const struct file_mapping *mapping; /* of native code */
	const struct language *language; /* of FRAME_SCRIPT, unless known only by USDT probes */
	/* What scripts call this native function ("sorted"), or the thread in a waker's marker. */
	const char *builtin_name;
	uint64_t address; /* 0 unless addresses were asked for */
	uint32_t offset; /* of `address` in the function */
	uint32_t line; /* 0 if unknown */
	uint32_t inlined_in; /* 1 + the id of the frame it is inlined in (in no stack), or 0 */
	uint16_t kind;
	uint16_t flags;

	/* The recording derives these, whatever it is given: see origin.h. */
	const char *plain_name; /* for people: never NULL, and without an address */
	const char *package; /* of a library or the system, if known: "pandas", "libc" */
	const char *file_title; /* what people call a file that is none: "Cell In[3]"; or NULL */
	enum frame_origin origin;
	enum frame_role role;
	bool is_own; /* ORIGIN_USER, or else what --own says */
	bool is_hidden; /* by --hide */
};

static inline bool frame_is_script(const struct frame *frame)
{
	return frame->kind == FRAME_SCRIPT;
}

/* The source file as people know it. May be NULL. */
static inline const char *frame_plain_file(const struct frame *frame)
{
	return frame->file && frame->file_title ? frame->file_title : frame->file;
}

/* A script function whose name was lost. It has no file, but must not be taken for a C method. */
static inline bool frame_is_nameless_script(const struct frame *frame)
{
	return frame_is_script(frame) && g_str_equal(frame->name, FRAME_NAME_UNKNOWN);
}
