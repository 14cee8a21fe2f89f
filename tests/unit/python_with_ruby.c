/* One thread that runs both interpreters, with either as the primary runtime. */
#include "heap.h"
#include "unit.h"

#include <string.h>

#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/ruby/structures.h"
#include "walk/common.h"

#define OBJECT_BYTES 256UL
#define RUNTIME_BYTES 8192
#define RUBY_STACK_BYTES (128UL << 10)
#define CODE_TYPE 0xc0de
#define OWNER_ENTRY 3

static struct python python = { .runtime = { .type = &python_type } };
static struct ruby ruby = { .runtime = { .type = &ruby_type } };
static u64 python_thread, python_top, ruby_context, ruby_top, ruby_environment, ractor;

static u64 new_words(const u64 *words, size_t count)
{
	u64 object = heap_allocate(OBJECT_BYTES);

	heap_put(object, words, count * sizeof(u64));
	return object;
}

#define NEW(...) new_words((u64[]){ __VA_ARGS__ }, sizeof((u64[]){ __VA_ARGS__ }) / sizeof(u64))

static u64 new_python_string(const char *text)
{
	const struct python_layout *layout = &python.process.layout;
	u64 string = NEW(0);

	PUT(u64, string + layout->object.length, strlen(text));
	PUT(u8, string + layout->string.state, 0x19 << layout->string.state_shift);
	heap_put(string + layout->string.ascii_data, text, strlen(text));
	return string;
}

static void push_python_frame(u64 code, u8 owner)
{
	const struct python_layout *layout = &python.process.layout;
	u64 frame = heap_allocate(layout->frame.size + sizeof(u64));

	PUT(u64, frame + layout->frame.previous, python_top);
	PUT(u64, frame + layout->frame.code, code);
	PUT(u8, frame + layout->frame.owner, owner);
	PUT(u64, python_thread + layout->thread.frame, frame);
	python_top = frame;
}

/* A new evaluation loop, in which a function is `depth` calls deep. */
static void call_python(const char *name, int depth)
{
	const struct python_layout *layout = &python.process.layout;
	u64 code = NEW(0);

	PUT(u64, code + layout->object.type, CODE_TYPE);
	PUT(u64, code + layout->code.name, new_python_string(name));
	PUT(u64, code + layout->code.file, new_python_string("file.py"));
	push_python_frame(0, OWNER_ENTRY);
	while (depth--)
		push_python_frame(code, 0);
}

static u64 new_ruby_string(const char *text)
{
	u64 string = NEW(RUBY_TYPE_STRING, 0, strlen(text));

	heap_put(string + ruby.process.layout.string_embedded, text, strlen(text) + 1);
	return string;
}

static void call_ruby(const char *name, int depth)
{
	u64 label = new_ruby_string(name);
	u64 iseq = NEW(RUBY_IMEMO_ISEQ, 0,
		       NEW(0, 0, 0, 0, 0, 0, 0, 0, new_ruby_string("file.rb"), label, label));

	for (int call = 0; call < depth; call++) {
		u64 flags = RUBY_FRAME_METHOD | RUBY_ENVIRONMENT_LOCAL |
			    (call ? 0 : RUBY_FRAME_FLAG_FINISH);

		ruby_environment += sizeof(struct ruby_environment);
		ruby_top -= ruby.process.layout.frame_size;
		PUT(u64, ruby_environment, flags);
		PUT(u64, ruby_top + offsetof(struct ruby_frame, iseq), iseq);
		PUT(u64, ruby_top + offsetof(struct ruby_frame, environment), ruby_environment);
	}
	PUT(u64, ruby_context + offsetof(struct ruby_execution_context, frame), ruby_top);
}

static void start_python(struct runtime_process *process)
{
	const struct python_layout *layout = &python.process.layout;
	u64 interpreter = heap_allocate(RUNTIME_BYTES);

	python.version = python_version_find(3, 13, false);
	python.process = (struct python_process){ .runtime = heap_allocate(RUNTIME_BYTES),
						  .runtime_bytes = RUNTIME_BYTES,
						  .code_type = CODE_TYPE,
						  .layout = python.version->layout };
	python_thread = NEW(0);
	python_top = 0;
	PUT(u64, python.process.runtime + layout->runtime.interpreters, interpreter);
	PUT(u64, interpreter + layout->interpreter.threads, python_thread);
	PUT(u64, python_thread + layout->thread.thread_id, walker.thread_pointer);
	process->id = RUNTIME_PYTHON;
	*STORED_AS(struct python_process, process->data) = python.process;
}

/* The thread holds the GVL. */
static void start_ruby(struct runtime_process *process)
{
	u64 thread = NEW(0);

	ruby.process = (struct ruby_process){ .ractor_lock_holder = 8,
					      .layout = *ruby_layout_find("3.4.") };
	ruby_environment = heap_allocate(RUBY_STACK_BYTES);
	ruby_top = ruby_environment + RUBY_STACK_BYTES;
	ruby_context =
		NEW(ruby_environment, RUBY_STACK_BYTES / sizeof(u64), ruby_top, 0, 0, 0, thread);
	ractor = NEW(0, thread);
	PUT(u64, walker.thread_pointer, ruby_context);
	PUT(u64, thread + ruby.process.layout.thread_context, ruby_context);
	PUT(u64, thread + RUBY_THREAD_OWNERS, ractor);
	process->id = RUNTIME_RUBY;
	*STORED_AS(struct ruby_process, process->data) = ruby.process;
}

static int start(void **state)
{
	bool python_is_primary = GPOINTER_TO_INT(*state) == RUNTIME_PYTHON;

	heap_start(&python.runtime);
	heap_add_runtime(&ruby.runtime);
	walker.thread_pointer = NEW(0);
	start_python(python_is_primary ? &walker.runtime : &walker.other_runtimes[0]);
	start_ruby(python_is_primary ? &walker.other_runtimes[0] : &walker.runtime);
	return 0;
}

/* Each frame's runtime and name, with a bar after the last of a run. */
static void assert_frames(const char *of_python, const char *of_ruby)
{
	bool python_is_primary = walker.runtime.id == RUNTIME_PYTHON;
	g_autofree char *expected = g_strconcat(python_is_primary ? of_python : of_ruby,
						python_is_primary ? of_ruby : of_python, NULL);
	g_autoptr(GString) found = g_string_new(NULL);

	for (size_t index = 0; index < walker.sample.script_count; index++)
		g_string_append_printf(found, "%s:%s%c",
				       runtime_type_of(heap_frame(index)->runtime)->language->name,
				       heap_name(index),
				       heap_frame(index)->flags & SCRIPT_ENTRY ? '|' : ' ');
	assert_string_equal(found->str, expected);
}

static void each_runtimes_frames_are_together(void **state)
{
	struct runtime_process primary = walker.runtime, other = walker.other_runtimes[0];

	call_python("main", 1);
	call_ruby("render", 2);
	call_python("callback", 3);
	call_ruby("format", 1);
	walker.use_leases = true;
	/* The last walk has leases. */
	for (int round = 0; round < 3; round++) {
		walker.sample.header.time_ns += round == 1 ? 1000000000 : 0;
		assert_int_equal(heap_walk(), WALK_WHOLE);
		assert_frames("python:callback python:callback python:callback|python:main|",
			      "ruby:format|ruby:render ruby:render|");
	}
	assert_int_equal(walker.sample.kernel_count, 0);
	assert_memory_equal(&walker.runtime, &primary, sizeof(primary));
	assert_memory_equal(&walker.other_runtimes[0], &other, sizeof(other));
}

static void a_thread_may_belong_to_one_of_them(void **state)
{
	call_python("main", 1);
	call_ruby("render", 1);
	PUT(u64, walker.thread_pointer, 0);
	assert_int_equal(heap_walk(), WALK_WHOLE);
	assert_frames("python:main|", "");
	PUT(u64, python_thread + python.process.layout.thread.thread_id, 0);
	assert_int_equal(heap_walk(), WALK_ABSENT);
}

static void a_broken_walk_leaves_the_other_alone(void **state)
{
	call_ruby("render", 2);
	call_python("main", 3);
	/* A cycle, of which only the innermost frame is kept. */
	PUT(u64, python_top + python.process.layout.frame.previous, python_top);
	assert_int_equal(heap_walk(), WALK_INCONSISTENT);
	assert_frames("python:main ", "ruby:render ruby:render|");
}

static void the_depth_limit_is_for_both_together(void **state)
{
	call_python("main", SCRIPT_FRAMES_MAX / 2);
	call_ruby("render", SCRIPT_FRAMES_MAX / 2);
	assert_int_equal(heap_walk(), WALK_WHOLE);
	call_ruby("format", 1);
	assert_int_equal(heap_walk(), WALK_TOO_DEEP);
	assert_int_equal(walker.sample.script_count, SCRIPT_FRAMES_MAX);
}

static void a_wait_for_one_lock_outranks_holding_the_other(void **state)
{
	assert_int_equal(walk_lock(&walker), LOCK_HELD);
	assert_int_equal(walker.sample.held_lock, ractor);
	walker.sample.held_lock = 0;
	walker.futex = python.process.runtime;
	assert_int_equal(walk_lock(&walker), LOCK_AWAITED);
	assert_int_equal(walker.sample.held_lock, 0);
}

static void only_a_stack_of_one_runtime_has_a_receiver(void **state)
{
	const struct python_layout *layout = &python.process.layout;
	u64 object = NEW(0), type = NEW(0), name = NEW('C');

	call_python("__init__", 1);
	PUT(u64, python_top + layout->frame.size, object);
	PUT(u64, object + layout->object.type, type);
	PUT(u64, type + layout->object.type_size - sizeof(u64), name);
	heap_walk();
	walk_receiver(&walker);
	assert_int_equal(walker.receiver.address, name);
	call_ruby("render", 1);
	heap_walk();
	walk_receiver(&walker);
	assert_int_equal(walker.receiver.address, 0);
}

#define BOTH_WAYS(test)                                                                            \
	cmocka_unit_test_prestate_setup_teardown(test, start, heap_stop,                           \
						 GINT_TO_POINTER(RUNTIME_PYTHON)),                 \
		cmocka_unit_test_prestate_setup_teardown(test, start, heap_stop,                   \
							 GINT_TO_POINTER(RUNTIME_RUBY))

int main(void)
{
	const struct CMUnitTest tests[] = {
		BOTH_WAYS(each_runtimes_frames_are_together),
		BOTH_WAYS(a_thread_may_belong_to_one_of_them),
		BOTH_WAYS(a_broken_walk_leaves_the_other_alone),
		BOTH_WAYS(the_depth_limit_is_for_both_together),
		BOTH_WAYS(a_wait_for_one_lock_outranks_holding_the_other),
		BOTH_WAYS(only_a_stack_of_one_runtime_has_a_receiver),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
