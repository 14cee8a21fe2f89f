/* Lets check_callees.py run transect's reader of calls on the code objects of its own process. */
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/memory/page_cache.h"
#include "runtime/python/calls/opcodes.h"
#include "runtime/python/code.h"

#define EXPORTED __attribute__((visibility("default")))
#define PAGES_MAX 32

EXPORTED int opcode_of(int minor, int opcode);
EXPORTED const char *callee_at(int minor, int free_threaded, const u8 *object, const u8 *table,
			       int table_size, int first_line, int position);

int opcode_of(int minor, int opcode)
{
	return python_opcode_of(minor, opcode);
}

static bool read_own(pid_t tid, void *to, size_t size, uint64_t address)
{
	return process_vm_readv(getpid(), &(struct iovec){ to, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

/* A member's name follows a dot. */
const char *callee_at(int minor, int free_threaded, const u8 *object, const u8 *table,
		      int table_size, int first_line, int position)
{
	static char *result;
	struct python python = { .version = python_version_find(3, minor, free_threaded) };
	g_autofree struct python_code *code = g_malloc0(sizeof(*code) + table_size);
	g_autoptr(PageCache) memory = page_cache_new(read_own, PAGES_MAX);
	struct live_runtime live = { &python.runtime, &(struct runtime_process){ 0 }, memory };

	code->code.path = (char[]){ "file.py" };
	code->address = (uintptr_t)object;
	code->digest = python_code_digest(&python.version->layout, object);
	code->first_line = first_line;
	code->table_size = table_size;
	memcpy(code->table, table, table_size);

	struct script_callee callee = python_read_callee(
		&live, &code->code, &(struct script_frame){ .position = position });

	g_free(result);
	result = callee.name ? g_strconcat(callee.is_member ? "." : "", callee.name, NULL) : NULL;
	g_free(callee.name);
	return result;
}
