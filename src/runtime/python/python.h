/* The descriptor of CPython, and the parts of it that the files of this folder implement. */
#pragma once

#include "runtime/python/layouts.h"
#include "runtime/type.h"

extern const struct runtime_type python_type;

struct python {
	struct runtime runtime;
	const struct python_version *version;
	struct symbol collect; /* PyGC_Collect() */
	/* With the file's own ELF addresses: describe_process() adds the load bias. */
	struct python_process process;
};

struct script_code *python_read_code(const struct runtime *runtime, u64 bias,
				     const struct snapshot *memory,
				     const struct code_record *record);
int python_frame_line(const struct script_code *code, const struct script_frame *frame);
struct script_callee python_read_callee(const struct live_runtime *runtime,
					const struct script_code *code,
					const struct script_frame *frame);

const char *python_library_path(const char *path);
char *python_package_of(const char *path, const char *function, const char *command_line);
enum frame_role python_role_of(const char *function);

u64 python_collection_flag(const struct runtime *runtime, const struct runtime_process *process,
			   pid_t pid);
void python_read_collections(const struct runtime *runtime, const void *watched,
			     struct collection_sums sums[RUNTIME_GENERATIONS]);

const char *python_thread_entry(const struct frame *const *scripts, size_t count);
extern const struct site_rules python_sites;

char *python_read_thread_name(const struct live_runtime *live, const struct native_thread *thread);
bool python_is_cell(const char *path);
struct notebook_cell python_read_cell(const struct live_runtime *live, const char *path,
				      size_t bytes_max);

void python_list_cautions(const struct hook_request *request, struct hook_cautions *cautions);
extern const struct usdt_provider python_usdt;
