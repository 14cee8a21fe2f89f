/* The Python walker and decoder on a made-up heap, in each version's layout. */
#include "heap.h"
#include "unit.h"

#include <string.h>

#include "runtime/python/python.h"
#include "walk/lease.h"

#define OBJECT_BYTES 256UL
#define RUNTIME_BYTES 8192
#define CODE_TYPE 0xc0de
#define MARKER_OWNER 3

static struct python python = { .runtime = { .type = &python_type } };
static const struct python_layout *layout;
static u64 thread, top_frame, top_cframe;

static void put_string(u64 string, const char *text)
{
	PUT(u64, string + layout->object.length, strlen(text));
	PUT(u64, string + layout->string.hash, ~0ULL);
	PUT(u8, string + layout->string.state, 0x19 << layout->string.state_shift);
	heap_put(string + layout->string.ascii_data, text, strlen(text));
}

/* Its strings lie behind it, so one made at the same address has the same pointers too. */
static u64 put_code(u64 code, const char *name)
{
	static u32 version;

	PUT(u64, code + layout->object.type, CODE_TYPE);
	PUT(u64, code + layout->code.name, code + OBJECT_BYTES);
	PUT(u64, code + layout->code.file, code + 2 * OBJECT_BYTES);
	if (layout->code.version)
		PUT(u32, code + layout->code.version, ++version);
	put_string(code + OBJECT_BYTES, name);
	put_string(code + 2 * OBJECT_BYTES, "file.py");
	return code;
}

static u64 new_code(const char *name)
{
	return put_code(heap_allocate(3 * OBJECT_BYTES), name);
}

static u64 push_frame(u64 code, u8 owner)
{
	u64 frame = heap_allocate(layout->frame.size);

	PUT(u64, frame + layout->frame.previous, top_frame);
	PUT(u64, frame + layout->frame.code, code);
	PUT(u64, frame + layout->frame.instruction,
	    layout->instruction_bytes ? 6 / layout->instruction_bytes
				      : code + layout->code.bytecode + 6);
	if (layout->frame.owner)
		PUT(u8, frame + layout->frame.owner, owner);
	PUT(u64,
	    layout->thread.cframe ? top_cframe + layout->cframe.frame
				  : thread + layout->thread.frame,
	    frame);
	return top_frame = frame;
}

static u64 push_cframe(void)
{
	u64 cframe = heap_allocate(OBJECT_BYTES);

	PUT(u64, cframe + layout->cframe.previous, top_cframe);
	PUT(u64, thread + layout->thread.cframe, cframe);
	return top_cframe = cframe;
}

/* A call of the evaluation loop. Returns the marker that its run should get. */
static u64 enter_loop(void)
{
	u64 cframe = layout->thread.cframe ? push_cframe() : 0;
	u64 entry = layout->entry_owner ? push_frame(0, MARKER_OWNER) : 0;

	return entry ?: cframe;
}

/* Sets up an interpreter with two threads, of which the second is ours. */
static int start(void **state)
{
	int row = GPOINTER_TO_INT(*state);

	python.version = python_version_find(3, abs(row), row < 0);
	layout = &python.version->layout;
	heap_start(&python.runtime);
	top_frame = top_cframe = 0;

	u64 runtime = heap_allocate(RUNTIME_BYTES), interpreter = heap_allocate(RUNTIME_BYTES);
	u64 other = heap_allocate(OBJECT_BYTES);

	thread = heap_allocate(OBJECT_BYTES);
	walker.thread_pointer = heap_allocate(RUNTIME_BYTES);
	walker.runtime.id = RUNTIME_PYTHON;
	*STORED_AS(struct python_process, walker.runtime.data) = (struct python_process){
		.runtime = runtime, .code_type = CODE_TYPE, .layout = *layout
	};
	PUT(u64, runtime + layout->runtime.interpreters, interpreter);
	PUT(u64, interpreter + layout->interpreter.threads, other);
	PUT(u64, other + layout->thread.next, thread);
	PUT(u64, thread + layout->thread.thread_id, walker.thread_pointer);
	if (layout->thread.cframe)
		push_cframe();
	return 0;
}

static void runs_end_at_their_markers(void **state)
{
	u64 outer = enter_loop();

	push_frame(new_code("main"), 0);
	push_frame(new_code("caller"), 0);

	u64 inner = enter_loop();

	push_frame(new_code("callback"), 0);
	assert_int_equal(heap_walk(), WALK_WHOLE);
	assert_int_equal(walker.sample.script_count, 3);
	assert_string_equal(heap_name(0), "callback");
	assert_string_equal(heap_name(2), "main");
	assert_int_equal(heap_frame(0)->position, 6);
	assert_int_equal(heap_frame(0)->marker, inner);
	assert_int_equal(heap_frame(1)->flags, outer ? 0 : SCRIPT_ENTRY);
	assert_int_equal(heap_frame(2)->marker, outer);

	/* A loop that has begun and has no frame yet, or has garbage for one. */
	enter_loop();
	if (layout->thread.cframe)
		PUT(u64, top_cframe + layout->cframe.frame, HEAP + 8);
	assert_int_equal(heap_walk(), WALK_WHOLE);
	assert_int_equal(walker.sample.script_count, 3);
	assert_int_equal(heap_frame(0)->marker, inner);
}

/* The C stack still holds the entry mark of an earlier call, with its link or with garbage. */
static void a_stale_entry_mark_is_not_followed(void **state)
{
	enter_loop();
	push_frame(new_code("main"), 0);

	u64 suspended = heap_allocate(layout->frame.size), mark = enter_loop();
	u64 links[] = { suspended, mark };

	PUT(u64, suspended + layout->frame.code, new_code("suspended"));
	for (size_t index = 0; index < G_N_ELEMENTS(links); index++) {
		if (layout->thread.cframe && layout->entry_owner)
			PUT(u64, mark + layout->frame.previous, links[index]);
		assert_int_equal(heap_walk(), WALK_WHOLE);
		assert_int_equal(walker.sample.script_count, 1);
		assert_string_equal(heap_name(0), "main");
	}
}

static void a_reused_address_gets_a_new_name(void **state)
{
	u64 code = new_code("one");

	enter_loop();
	push_frame(code, 0);
	heap_walk();
	assert_string_equal(heap_name(0), "one");
	put_code(code, "two");
	heap_out_of_room = true;
	heap_walk();
	assert_true(walker.incomplete);
	heap_out_of_room = false;
	heap_walk();
	assert_false(walker.incomplete);
	assert_string_equal(heap_name(0), "two");
	/* The bytes behind a name are no part of it. */
	heap_put(code + OBJECT_BYTES + layout->string.ascii_data + 3, "junk", 4);
	heap_walk();
	assert_int_equal(g_hash_table_size(heap_codes), 2);
}

static void leases_change_nothing_until_one_breaks(void **state)
{
	u64 code = new_code("old");

	enter_loop();
	push_frame(new_code("main"), 0);
	push_frame(code, 0);
	for (u64 depth = 0, callee = new_code("callee"); depth < 50; depth++)
		push_frame(callee, 0);
	walker.use_leases = true;
	heap_walk();

	u64 hash = walker.hash;

	walker.sample.header.time_ns += 1000000000;
	heap_walk();
	heap_walk();
	assert_int_equal(walker.hash, hash);
	assert_int_equal(walker.sample.script_count, 52);
	put_code(code, "new");
	heap_walk();
	walker.sample.header.time_ns += LEASE_FRAME_MAX_NS;
	heap_walk();
	assert_string_equal(heap_name(50), "new");
	assert_int_equal(walker.stale_lease_samples, 2);
	assert_false(walker.use_leases);
}

static void each_way_of_finding_the_thread(void **state)
{
	struct python_process *process = STORED_AS(struct python_process, walker.runtime.data);
	u64 block = heap_allocate(1024), dtv = heap_allocate(OBJECT_BYTES),
	    pair = heap_allocate(16);

	/* Key 33, in glibc's second block; and a variable at 8 + 16 in module 2. */
	PUT(u64, process->runtime + 4000, 33ULL << 32 | 1);
	PUT(u64, walker.thread_pointer + 0x518, block);
	PUT(u64, block + 24, thread);
	PUT(u64, walker.thread_pointer + 8, dtv);
	PUT(u64, dtv + 32, block);
	heap_put(pair, (u64[]){ 2, 8 }, 16);
	process->layout.runtime.thread_key = 4000;
	process->thread_state = (struct tls_variable){ pair, 16, TLS_GOT_PAIR };
	for (int lookup = PYTHON_THREAD_BY_LIST; lookup <= PYTHON_THREAD_BY_TLS; lookup++) {
		process->thread_lookup = lookup;
		PUT(u64, thread + layout->thread.thread_id, walker.thread_pointer);
		assert_int_equal(heap_walk(), WALK_WHOLE);
		PUT(u64, thread + layout->thread.thread_id, 1);
		assert_int_equal(heap_walk(), WALK_ABSENT);
	}
}

static void broken_chains_are_never_whole(void **state)
{
	enter_loop();

	u64 outer = push_frame(new_code("outer"), 0);

	enter_loop();
	push_frame(new_code("inner"), 0);
	PUT(u64, outer + layout->frame.previous, outer);
	assert_int_equal(heap_walk(), WALK_INCONSISTENT);
	assert_int_equal(walker.sample.script_count, 1);
	/* As in a generator that has been unlinked, and is still the current frame. */
	PUT(u64, outer + layout->frame.previous, 0);
	assert_int_equal(heap_walk(), layout->entry_owner ? WALK_INCONSISTENT : WALK_WHOLE);
	PUT(u64, outer + layout->frame.previous, 8);
	assert_int_equal(heap_walk(), WALK_UNREADABLE);
	PUT(u64, outer + layout->frame.code, HEAP);
	assert_int_equal(heap_walk(), WALK_INCONSISTENT);
	assert_string_equal(heap_name(0), "inner");
}

static void the_depth_limit_is_exact(void **state)
{
	u64 code = new_code("recurse");

	for (int depth = 0; depth < SCRIPT_FRAMES_MAX; depth++) {
		enter_loop();
		push_frame(code, 0);
	}
	assert_int_equal(heap_walk(), WALK_WHOLE);
	push_frame(code, 0);
	assert_int_equal(heap_walk(), WALK_TOO_DEEP);
	assert_int_equal(walker.sample.script_count, SCRIPT_FRAMES_MAX);
}

static void garbage_stays_within_bounds(void **state)
{
	u64 first_object = HEAP + heap_used;

	for (int depth = 0; depth < 4; depth++) {
		enter_loop();
		push_frame(new_code("name"), 0);
	}
	heap_walk_damaged(first_object);
}

int main(void)
{
	/* Negative for free-threaded. */
	static const int rows[] = { 9, 10, 11, 12, 13, 14, -14, 15 };
	int failed = 0;

	for (size_t index = 0; index < G_N_ELEMENTS(rows); index++) {
#define TEST(name)                                                                                 \
	cmocka_unit_test_prestate_setup_teardown(name, start, heap_stop,                           \
						 GINT_TO_POINTER(rows[index]))
		const struct CMUnitTest tests[] = {
			TEST(runs_end_at_their_markers),
			TEST(a_stale_entry_mark_is_not_followed),
			TEST(a_reused_address_gets_a_new_name),
			TEST(each_way_of_finding_the_thread),
			TEST(broken_chains_are_never_whole),
			TEST(the_depth_limit_is_exact),
			TEST(leases_change_nothing_until_one_breaks),
			TEST(garbage_stays_within_bounds),
		};

		failed += cmocka_run_group_tests(tests, NULL, NULL);
	}
	return failed;
}
