/*
 * The descriptor of a language, struct runtime_type: all that user space knows about it. Each
 * folder that registry.h lists defines one, with the helpers at the end of this file.
 */
#pragma once

#include "abi/process_layout.h"
#include "abi/sample.h"
#include "base/memory/native_thread.h"
#include "base/snapshot.h"
#include "elf/binary.h"
#include "recording/frame/language.h"
#include "runtime/registry.h"
#include "runtime/usdt.h"

struct frame;
struct runtime;
struct table_names;
struct unread_runtime;

/* An ELF file and its load bias in one process. */
struct loaded_binary {
	const struct binary *binary;
	u64 bias;
};

/* A script function. Each runtime extends it with what it needs to find lines. */
struct script_code {
	const struct runtime_type *type;
	char *name;
	char *path; /* NULL for a function written in C */
	char *real_path; /* the resolved path, if it differs and is known */
};

void script_code_free(struct script_code *code);

#define RUNTIME_GENERATIONS 3

struct collection_sums {
	u64 collections, collected;
};

/* What `trace` is about to hook in one process. */
struct hook_request {
	const char *build; /* runtime.name, perhaps of another language's interpreter */
	unsigned int counted, hooked; /* enum trace_kind */
	bool has_only; /* --only */
	bool is_injected;
};

#define HOOK_WARNINGS_MAX 4
#define HOOK_NOTES_MAX 2

/* What those hooks cost, risk or miss. Each text is static, or NULL. */
struct hook_cautions {
	const char *warnings[HOOK_WARNINGS_MAX]; /* one topic per index, printed once */
	const char *notes[HOOK_NOTES_MAX]; /* for the recording */
	const char *final_note; /* a note for the end, if traced processes are still running */
};

/* How `alloc` reads an allocation site from the language's frames. */
struct site_rules {
	/* False for a frame whose allocations count as its caller's. */
	bool (*is_site)(const struct frame *frame);
	/* The suffix of the frame's name that names its method. NULL if that is the whole name. */
	const char *(*method_of)(const struct frame *frame);
	/*
	 * The class of the object that `frame` is constructing: "" if it has no name, and NULL if
	 * there is none. The caller frees it. `called` holds up to two non-site frames between
	 * `frame` and the allocation, outermost first. `receiver` is from walk_receiver().
	 */
	char *(*class_being_made)(const struct frame *frame, const struct frame *const called[2],
				  const char *receiver);
};

/* What a runtime remembers between reads of one process, to find things sooner. Zeros at first. */
struct runtime_hints {
	u64 words[8];
};

/* An interpreter in a running process, whose objects are to be read. All is borrowed. */
struct live_runtime {
	const struct runtime *runtime;
	const struct runtime_process *process;
	struct page_cache *memory;
	struct runtime_hints *hints;
};

/* A thread whose name has more characters than this is taken to have none. */
#define RUNTIME_THREAD_NAME_MAX 256

/* A notebook's cell: source that is in no file. Both are new strings, or NULL if unknown. */
struct notebook_cell {
	char *text;
	char *title; /* the name that the notebook's user knows it by */
};

/* The name by which a script frame calls a function: `min`, or `execute` in `db.execute()`. */
struct script_callee {
	char *name; /* a new string, or NULL if unknown */
	bool is_member;
};

struct runtime_type {
	/* Required: the members up to `library_path`. */
	enum runtime_id id;
	const struct language *language;
	/*
	 * Returns NULL if the file is not this interpreter, or, setting `error`, if it is a build
	 * whose layout we do not know. The binary must outlive the result, which g_free() frees.
	 */
	struct runtime *(*recognise)(const struct binary *binary, GError **error);
	/* Fills in `process` for the walker. `executable` may have copy relocations. */
	void (*describe_process)(const struct runtime *runtime, u64 bias,
				 const struct loaded_binary *executable,
				 struct runtime_process *process);
	/* Decodes the memory that the walker copied for a code_record. NULL if incomplete. */
	struct script_code *(*read_code)(const struct runtime *runtime, u64 bias,
					 const struct snapshot *memory,
					 const struct code_record *record);
	/* A frame's line number, 0 for none, or -1 if the interpreter itself hides the frame. */
	int (*frame_line)(const struct script_code *code, const struct script_frame *frame);
	/* Returns the part of a path that names a file within its library, or NULL. */
	const char *(*library_path)(const char *path);
	/* Adds the functions that are slow to find. Called once, on first use. May be NULL. */
	void (*find_functions)(struct runtime *runtime);
	/*
	 * The names by which scripts call a file's native functions, or NULL if it is neither the
	 * interpreter nor an extension of it. `in_library` is from `library_path`. May be NULL.
	 */
	struct table_names *(*read_builtins)(const struct binary *binary, const char *in_library);
	/* Tells apart built-ins that share their code. May be NULL. */
	struct script_callee (*read_callee)(const struct live_runtime *live,
					    const struct script_code *code,
					    const struct script_frame *frame);

	/*
	 * The function that a thread was started with, from its script frames, outermost first; or
	 * NULL if they do not show it. If this member is NULL, the outermost frame is used.
	 */
	const char *(*thread_entry)(const struct frame *const *scripts, size_t count);
	/*
	 * The NULL-terminated prefixes of the interpreter's own symbols in a perf map, which only
	 * repeat what its walker finds. May be NULL.
	 */
	const char *const *perf_map_prefixes;

	/* For advice to the user. Each may be NULL. */

	const char *command; /* the interpreter's usual name */
	/* A file, relative to the interpreter's folder, that makes that a virtual environment. */
	const char *environment_file;
	const struct unread_runtime *other_implementations; /* see unread.h */

	/*
	 * The name that the program gave a thread, for the caller to free; or NULL. It may be torn.
	 * This member may be NULL.
	 */
	char *(*read_thread_name)(const struct live_runtime *live,
				  const struct native_thread *thread);
	/* The interpreter gives that name to the kernel too, so one that differs is not current. */
	bool names_native_threads;

	/* Whether a script's path is that of a cell. This and the next may be NULL. */
	bool (*is_cell)(const char *path);
	/* The result may be torn. A text of more than `bytes_max` is unknown. */
	struct notebook_cell (*read_cell)(const struct live_runtime *live, const char *path,
					  size_t bytes_max);

	/* The exported function that begins shutdown. NULL if `initialised` shows shutdown. */
	const char *shutdown_function;
	/* Exported, and frees the VM, so a thread in it never gets a remote call. May be NULL. */
	const char *destroy_function;

	/* The address of a word that is non-zero during GC, or 0. This and the next may be NULL. */
	u64 (*collection_flag)(const struct runtime *runtime, const struct runtime_process *process,
			       pid_t pid);

	/* Decodes probe_record.bytes of a watchpoint on that word. */
	void (*read_collections)(const struct runtime *runtime, const void *watched,
				 struct collection_sums sums[RUNTIME_GENERATIONS]);

	/*
	 * Whether an injected shim sets its hooks only on a remote call: see
	 * inject_request_hooks(). Otherwise it sets them when the interpreter next runs script
	 * code.
	 */
	bool needs_hook_request;

	/* For `trace`. Each may be NULL. */

	/* A value that an injected shim cannot find for itself: shim_settings.runtime_word. */
	u64 (*shim_word)(const struct runtime_process *process);
	/* Fills in zeroed `cautions`, if the request is for a build of this interpreter. */
	void (*list_cautions)(const struct hook_request *request, struct hook_cautions *cautions);
	/* The USDT probes that a build may have. */
	const struct usdt_provider *usdt;

	/* For `alloc`. Each may be NULL. */

	/* A note on what uprobes on the allocator see of the interpreter's objects. */
	const char *uprobe_note;
	/* A warning about the hook that --objects sets. */
	const char *objects_caution;
	/*
	 * Whether the interpreter maps this many bytes to hold objects that the shim samples one by
	 * one. `hooks_objects` is --objects.
	 */
	bool (*is_sampled_arena)(u64 size, bool hooks_objects);
	const struct site_rules *sites;
};

enum runtime_role {
	ROLE_NONE,
	ROLE_LOOP_ENTRY, /* the evaluation loop: a call runs frames up to a SCRIPT_ENTRY */
	ROLE_LOOP, /* a part of the loop that its entry calls */
	ROLE_COLLECTOR,
};

/* A setting under which threads that wait have no kernel thread, and so cannot be seen. */
struct hidden_threads {
	const char *variable; /* in the environment; see runtime_hides_threads() */
	const char *cause; /* a sentence without its full stop */
	const char *remedy;
};

#define RUNTIME_FUNCTIONS_MAX 16

struct runtime {
	const struct runtime_type *type;
	const struct binary *binary;
	char name[48]; /* of the implementation, with its version */
	/* What cannot be shown for this build, or NULL. `find_functions` may set it too. */
	const char *caveat;
	const struct hidden_threads *hidden_threads; /* NULL if this build has no such setting */
	u16 jit_usual_word, jit_search_words; /* see struct jit_callers */

	/* Private. */
	struct {
		struct span code;
		enum runtime_role role;
		bool is_other_part;
	} functions[RUNTIME_FUNCTIONS_MAX];
	size_t function_count;
	bool functions_found;
};

/* Helpers for the descriptors. */

/* Sets `error` to say why an interpreter gets native stacks only, and returns NULL. */
struct runtime *runtime_refuse(GError **error, const char *name, const char *reason,
			       const char *supported);

/* The length of the start of that message, which names the build and says what is wrong. */
size_t runtime_refusal_cause_length(const char *message);

/* Gives a role to a function, and to the parts that the compiler split off it, such as .cold. */
void runtime_add_function(struct runtime *runtime, const struct symbol *function,
			  enum runtime_role role);

/* An exported variable's address: `in_library`, unless the executable has a copy relocation. */
u64 runtime_variable(const struct runtime *runtime, const struct loaded_binary *executable,
		     const char *name, u64 in_library);

/* Reads copied memory, or else the ELF file: constants' pages may never have been faulted in. */
bool runtime_read(const struct runtime *runtime, u64 bias, const struct snapshot *memory, void *to,
		  size_t size, u64 address);

/*
 * The rest of `path` below a directory that begins with one of `roots`, a NULL-terminated list in
 * which the last match wins. NULL if none matches.
 */
const char *runtime_path_below(const char *path, const char *const *roots);

/*
 * The class in "Cart#total" or "Cart.total", if the method is one of `methods` (ended by NULL): ""
 * if the name has no class; or else NULL. The caller frees it.
 */
char *runtime_class_in(const char *name, const char *const *methods);
