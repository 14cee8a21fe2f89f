/* Reads Thread#name from a running process, by way of the thread's ruby_current_ec. */
#include "runtime/ruby/ruby.h"
#include "runtime/ruby/structures.h"
#include "walk/tls.h"

/* As tls_variable_value(), which only a walker can call. */
static u64 read_tls(struct page_cache *memory, const struct tls_variable *variable, u64 pointer)
{
	if (variable->model == TLS_FIXED)
		return page_cache_word(memory, pointer + variable->offset);
	if (variable->model == TLS_GOT_OFFSET)
		return page_cache_word(memory, pointer + page_cache_word(memory, variable->got));

	u64 module = page_cache_word(memory, variable->got);
	u64 offset = page_cache_word(memory, variable->got + sizeof(u64)) + variable->offset;
	u64 dtv = page_cache_word(memory, pointer + GLIBC_DTV);
	u64 block = page_cache_word(memory, dtv + module * GLIBC_DTV_ENTRY_BYTES);

	return block && block != GLIBC_DTV_UNALLOCATED ? page_cache_word(memory, block + offset)
						       : 0;
}

static char *read_string(struct page_cache *memory, const struct ruby_layout *layout, u64 address)
{
	struct ruby_string string;
	char text[RUNTIME_THREAD_NAME_MAX];

	page_cache_read(memory, &string, sizeof(string), address);
	if ((string.flags & RUBY_TYPE_MASK) != RUBY_TYPE_STRING)
		return NULL;
	if (!(string.flags & RUBY_STRING_ON_HEAP))
		string.pointer = address + layout->string_embedded;
	if (!(string.flags & RUBY_STRING_ON_HEAP) && layout->has_3_1_objects)
		string.length =
			string.flags >> RUBY_STRING_OLD_LENGTH_SHIFT & RUBY_STRING_OLD_LENGTH_MASK;
	if (string.length > sizeof(text) ||
	    !page_cache_read(memory, text, string.length, string.pointer))
		return NULL;
	return g_strndup(text, string.length);
}

char *ruby_read_thread_name(const struct live_runtime *live, const struct native_thread *native)
{
	const struct ruby_process *process =
		STORED_AS(const struct ruby_process, live->process->data);
	struct page_cache *memory = live->memory;
	u64 context = native->pointer ? read_tls(memory, &process->context, native->pointer) : 0;
	u64 thread =
		page_cache_word(memory, context + offsetof(struct ruby_execution_context, thread));

	return read_string(memory, &process->layout,
			   page_cache_word(memory, thread + process->layout.thread_name));
}
