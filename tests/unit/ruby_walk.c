/* The Ruby walker and decoder on a made-up heap, in each version's layout. */
#include "heap.h"
#include "unit.h"

#include <string.h>

#include "runtime/ruby/ruby.h"
#include "runtime/ruby/walk/walk.h"
#include "walk/lease.h"

#define OBJECT_BYTES 256UL
#define STACK_BYTES 2048UL
#define METHOD 0x11110003
#define BLOCK 0x22220001
#define C_METHOD 0x55550083
#define FINISH 0x20
#define C_FUNCTION 0xf00d
/* Serials in the table of symbols, which are their own ids. */
enum {
	CLASSPATH = 16,
	ATTACHED = 32,
	EACH = 48,
	SYMBOLS
};

static struct ruby ruby = { .runtime = { .type = &ruby_type } };
static const struct ruby_layout *layout = &ruby.process.layout;
static u64 context, top_frame, top_environment, shapes, objspace, first_object, ractor, vm;
static u32 shape_count;

static u64 new_words(const u64 *words, size_t count)
{
	u64 object = heap_allocate(OBJECT_BYTES);

	heap_put(object, words, count * sizeof(u64));
	return object;
}

#define NEW(...) new_words((u64[]){ __VA_ARGS__ }, sizeof((u64[]){ __VA_ARGS__ }) / sizeof(u64))

static u64 new_string(const char *text)
{
	u64 string = NEW(RUBY_TYPE_STRING | (layout->has_3_1_objects ? strlen(text) << 14 : 0), 0,
			 strlen(text));

	heap_put(string + layout->string_embedded, text, strlen(text) + 1);
	return string;
}

/* A class with one field or hidden variable. */
static u64 new_class(u64 flags, u64 field, u64 id, u64 value)
{
	u64 class = NEW(RUBY_TYPE_CLASS | flags);

	if (layout->class_storage == RUBY_CLASS_FIELDS) {
		PUT(u64, class + field, value);
	} else if (layout->class_storage == RUBY_CLASS_TABLE) {
		PUT(u64, class + 24, NEW(0, NEW(0, 0, 0, 0, 0, 2, NEW(0, 2, 0, 0, id, value))));
	} else {
		heap_put(shapes + shape_count * 32UL, (u64[]){ 0, id, 2, ~0ULL << 32 }, 32);
		PUT(u32, class + 4, shape_count++);
		PUT(u64, class + 32, NEW(0, value));
	}
	return class;
}

static u64 new_method(u64 owner)
{
	return NEW(0x601a, 0, NEW(0, C_FUNCTION, 0, 0, EACH), EACH, owner);
}

static u64 new_iseq(const char *label, const char *base_label)
{
	u64 body = NEW(10ULL << 32, 0x8000, 0, 0, 0, 0, 0, 0, new_string("file.rb"),
		       new_string(base_label), new_string(label));

	/* Two entries, of which the second starts at word 3. */
	heap_put(body + layout->body_lines,
		 (u64[]){ NEW(7, 8ULL << 32), 0, 2, NEW(1 | 1 << 7 | 1 << 14 | 2 << 21) }, 32);
	return NEW(0x701a, 0, body);
}

static void push_frame(u64 flags, u64 iseq, u64 method, u64 outer)
{
	top_environment += sizeof(struct ruby_environment);
	top_frame -= layout->frame_size;
	heap_put(top_environment - RUBY_ENVIRONMENT_BELOW, (u64[]){ method, outer | 1, flags }, 24);
	heap_put(top_frame, (u64[]){ 0x8000 + 4 * 8, 0, iseq, 0, top_environment }, 40);
	PUT(u64, context + offsetof(struct ruby_execution_context, frame), top_frame);
}

static int start(void **state)
{
	heap_start(&ruby.runtime);
	ruby.process.layout = *ruby_layout_find(*state);

	u64 thread = heap_allocate(OBJECT_BYTES), row = heap_allocate(SYMBOLS * 16UL + 16);

	context = heap_allocate(OBJECT_BYTES);
	walker.thread_pointer = NEW(context);
	first_object = top_environment = heap_allocate(STACK_BYTES);
	top_frame = top_environment + STACK_BYTES;
	heap_put(context, (u64[]){ top_environment, STACK_BYTES / 8, top_frame, 0, 0, 0, thread },
		 56);
	PUT(u64, thread + layout->thread_context, context);
	PUT(u64, row, RUBY_TYPE_ARRAY | 1 << 13);
	PUT(u64, row + 16 + CLASSPATH * 16UL, new_string("__classpath__"));
	PUT(u64, row + 16 + ATTACHED * 16UL, new_string("__attached__"));
	PUT(u64, row + 16 + EACH * 16UL, new_string("each"));
	shapes = heap_allocate(OBJECT_BYTES);
	objspace = heap_allocate(OBJECT_BYTES);
	shape_count = 0;
	ruby.process.symbols = NEW(0, 0, NEW(RUBY_TYPE_ARRAY, 0, 0, 0, NEW(row)));
	ruby.process.last_operator_id = SYMBOLS;
	vm = NEW(shapes, objspace);
	ractor = NEW(0, thread);
	heap_put(thread + RUBY_THREAD_OWNERS, (u64[]){ ractor, vm }, 16);
	ruby.process.ractor_lock_holder = 8;
	ruby.process.vm = NEW(vm);
	ruby.process.vm_objspace = 8;
	walker.runtime.id = RUNTIME_RUBY;
	*STORED_AS(struct ruby_process, walker.runtime.data) = ruby.process;

	u64 cart = new_class(0, layout->class_path, CLASSPATH, new_string("Cart"));

	push_frame(METHOD | FINISH, new_iseq("load", "load"),
		   new_method(new_class(layout->singleton_flag, layout->class_attached, ATTACHED,
					cart)),
		   0);
	/* This method's entry lies behind its special variables. */
	push_frame(METHOD, new_iseq("total", "total"), NEW(0x201a, new_method(cart)), 0);

	u64 method_environment = top_environment;

	push_frame(C_METHOD, 0, new_method(cart), 0);
	push_frame(BLOCK | FINISH, new_iseq("block in total", "total"), 0, method_environment);
	return 0;
}

static void labels_lines_and_runs(void **state)
{
	static const char *const names[] = { "block in Cart#total", "Cart#each", "Cart#total",
					     "Cart.load" };
	static const u32 flags[] = { SCRIPT_ENTRY, SCRIPT_C_METHOD, 0, SCRIPT_ENTRY };

	assert_int_equal(heap_walk(), WALK_WHOLE);
	assert_int_equal(walker.sample.script_count, 4);
	for (size_t index = 0; index < 4; index++) {
		assert_string_equal(heap_name(index), names[index]);
		assert_int_equal(heap_frame(index)->flags, flags[index]);
	}
	assert_int_equal(heap_frame(1)->marker, C_FUNCTION);

	struct script_frame frame = *heap_frame(0);
	const struct script_code *code =
		g_hash_table_lookup(heap_codes, GSIZE_TO_POINTER(frame.code));

	assert_int_equal(ruby_frame_line(code, &frame), 8);
	frame.position -= 8;
	assert_int_equal(ruby_frame_line(code, &frame), 7);
	frame.position = 1;
	assert_int_equal(ruby_frame_line(code, &frame), 0);
}

static void only_the_innermost_frame_may_be_half_made(void **state)
{
	push_frame(0xbad, 0, 0, 0);
	PUT(u8, objspace, 1 << 5);
	assert_int_equal(heap_walk(), WALK_WHOLE);
	assert_true(heap_frame(0)->flags & SCRIPT_COLLECTOR);
	assert_string_equal(heap_name(1), "block in Cart#total");
	push_frame(C_METHOD, 0, new_method(0), 0);
	assert_int_equal(heap_walk(), WALK_INCONSISTENT);
	assert_string_equal(heap_name(1), "each");
}

static void a_misaligned_stack_is_damaged(void **state)
{
	PUT(u64, context, first_object + 1);
	assert_int_equal(heap_walk(), WALK_INCONSISTENT);
}

static bool is_marked_as_collecting(void)
{
	assert_int_equal(heap_walk(), WALK_WHOLE);
	return heap_frame(0)->flags & SCRIPT_COLLECTOR;
}

static void only_the_holder_of_both_locks_collects(void **state)
{
	assert_false(is_marked_as_collecting());
	PUT(u8, objspace, 1 << 5);
	assert_true(is_marked_as_collecting());
	PUT(u64, vm + RUBY_VM_LOCK_OWNER, NEW(0));
	assert_false(is_marked_as_collecting());
	PUT(u64, vm + RUBY_VM_LOCK_OWNER, ractor);
	assert_true(is_marked_as_collecting());
	assert_int_equal(walk_lock(&walker), LOCK_HELD);
	PUT(u64, ractor + ruby.process.ractor_lock_holder, NEW(0));
	assert_false(is_marked_as_collecting());
	assert_int_equal(walk_lock(&walker), LOCK_NONE);
}

static void endless_bytecode_is_not_copied(void **state)
{
	u64 iseq = new_iseq("huge", "huge"), body = 0;

	walk_read(&walker, &body, sizeof(body), iseq + RUBY_ISEQ_BODY);
	PUT(u32, body + RUBY_BODY_WORDS, ~0U);
	push_frame(METHOD | FINISH, iseq, 0, 0);
	assert_int_equal(heap_walk(), WALK_WHOLE);
	assert_string_equal(heap_name(0), "huge");
}

static void a_class_name_is_leased_for_a_while_and_a_broken_lease_is_counted(void **state)
{
	u64 name = new_string("Old"), iseq = new_iseq("run", "run");

	push_frame(METHOD | FINISH, iseq,
		   new_method(new_class(0, layout->class_path, CLASSPATH, name)), 0);
	walker.use_leases = true;
	heap_walk();
	walker.sample.header.time_ns += 1000ULL * LEASE_METHOD_MAX_NS;
	heap_walk();
	heap_put(name + layout->string_embedded, "New", 3);
	walker.sample.header.time_ns += LEASE_METHOD_MAX_NS / 2;
	heap_walk();
	assert_string_equal(heap_name(0), "Old#run");
	walker.sample.header.time_ns += LEASE_METHOD_MAX_NS / 2;
	heap_walk();
	assert_string_equal(heap_name(0), "New#run");
	assert_int_equal(walker.stale_lease_samples, 1);
	assert_false(walker.use_leases);
}

static void garbage_stays_within_bounds(void **state)
{
	heap_walk_damaged(first_object);
}

int main(void)
{
	static char *const versions[] = { "3.1.2", "3.2.9", "3.3.0", "3.4.8", "4.0.6" };
	int failed = 0;

	for (size_t index = 0; index < G_N_ELEMENTS(versions); index++) {
#define TEST(name) cmocka_unit_test_prestate_setup_teardown(name, start, heap_stop, versions[index])
		const struct CMUnitTest tests[] = {
			TEST(labels_lines_and_runs),
			TEST(only_the_innermost_frame_may_be_half_made),
			TEST(a_misaligned_stack_is_damaged),
			TEST(only_the_holder_of_both_locks_collects),
			TEST(endless_bytecode_is_not_copied),
			TEST(a_class_name_is_leased_for_a_while_and_a_broken_lease_is_counted),
			TEST(garbage_stays_within_bounds),
		};

		failed += cmocka_run_group_tests(tests, NULL, NULL);
	}
	return failed;
}
