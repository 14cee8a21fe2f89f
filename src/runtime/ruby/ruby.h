/* The descriptor of CRuby, and the parts of it that the files of this folder implement. */
#pragma once

#include "runtime/ruby/layouts.h"
#include "runtime/type.h"

extern const struct runtime_type ruby_type;

struct ruby {
	struct runtime runtime;
	/* With the file's own ELF addresses: describe_process() adds the load bias. */
	struct ruby_process process;
};

/*
 * Finds, from exported functions alone, all that `ruby` needs besides its layout. Returns the name
 * of a function whose code is not as expected, or NULL.
 */
const char *ruby_inspect(struct ruby *ruby);

struct script_code *ruby_read_code(const struct runtime *runtime, u64 bias,
				   const struct snapshot *memory, const struct code_record *record);
int ruby_frame_line(const struct script_code *code, const struct script_frame *frame);

struct table_names *ruby_read_operators(const struct binary *binary, const char *in_library);

const char *ruby_library_path(const char *path);
char *ruby_package_of(const char *path, const char *function, const char *command_line);
enum frame_role ruby_role_of(const char *function);

char *ruby_read_thread_name(const struct live_runtime *live, const struct native_thread *native);

extern const struct site_rules ruby_sites;

void ruby_list_cautions(const struct hook_request *request, struct hook_cautions *cautions);
/* `trace --objects` and `alloc --objects` have the same hook. */
extern const char ruby_overflow_caution[];
extern const struct usdt_provider ruby_usdt;
