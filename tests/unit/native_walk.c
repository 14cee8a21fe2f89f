/* The native walker on made-up stacks: the ways a walk ends, resuming, and garbage. */
#include "unit.h"

#include <string.h>

#include "walk/port.h"

#define STACK 0x7f0000000000ULL
#define STACK_WORDS (16UL * 1024)
/* Each kind of code has a page of its own. */
#define CODE(kind) (0x400000ULL + (kind)*PAGE_BYTES + 16)
#define UNMAPPED 0x1234

enum {
	LEAF,
	CALLER,
	ROOT,
	BARE,
	VFORK,
	STUCK,
	GENERATED,
	KINDS
};

#define SAVES_NOTHING .fp_slot = SLOT_UNCHANGED, .extra_slot = SLOT_UNCHANGED
static const struct unwind_row usual_rows[KINDS] = {
	[LEAF] = { .kind = ROW_OFFSET, .base = CPU_SP, .offset = 8, .function = 1, SAVES_NOTHING },
	[CALLER] = { .kind = ROW_OFFSET, .base = CPU_SP, .offset = 16, SAVES_NOTHING },
	[ROOT] = { .kind = ROW_ROOT },
	[BARE] = { .kind = ROW_NONE },
	[VFORK] = { .kind = ROW_RETURN_REGISTER, .base = CPU_SP, .operand = CPU_DI, SAVES_NOTHING },
	[GENERATED] = { .kind = ROW_GENERATED },
	[STUCK] = { .kind = ROW_OFFSET, .base = CPU_SP, SAVES_NOTHING },
};

static struct unwind_row rows[KINDS];
static u64 stack[STACK_WORDS];
static u64 instructions; /* what any read of code gives */
static int not_loaded;
static struct runtime_process runtimes[RUNTIMES_PER_PROCESS];
static struct walk walk;

bool walk_read(struct walk *unused, void *to, u32 size, u64 address)
{
	if (address - CODE(0) < KINDS * PAGE_BYTES && size == sizeof(instructions))
		return memcpy(to, &instructions, size);
	if (address - STACK > sizeof(stack) || size > sizeof(stack) - (address - STACK))
		return false;
	return memcpy(to, (char *)stack + (address - STACK), size);
}

int walk_find_row(struct walk *unused, u64 address)
{
	u64 kind = address / PAGE_BYTES - CODE(0) / PAGE_BYTES;

	if (kind >= KINDS)
		return ROW_NOT_MAPPED;
	walk.row = rows[kind];
	return (int)kind == not_loaded ? ROW_NOT_LOADED : ROW_FOUND;
}

static int reset(void **state)
{
	memcpy(rows, usual_rows, sizeof(rows));
	memset(stack, 0, sizeof(stack));
	memset(runtimes, 0, sizeof(runtimes));
	instructions = 0;
	not_loaded = -1;
	return 0;
}

static void run(u64 pc, u64 fp)
{
	memset(&walk, 0, offsetof(struct walk, sample.words));
	walk.runtime = runtimes[0];
	walk.other_runtimes[0] = runtimes[1];
	walk.sample.cursor = (struct cursor){
		.pc = pc,
		.registers = { [CPU_SP] = STACK, [CPU_FP] = fp, [CPU_DI] = CODE(ROOT) },
		.known = CPU_ALL_REGISTERS,
	};
	walk_native(&walk);
}

#define assert_walk(end, count)                                                                    \
	assert_int_equal(walk.sample.native_end << 16 | walk.sample.native_count,                  \
			 (end) << 16 | (count))

static void fill_callers(size_t count)
{
	for (size_t index = 0; index < count; index++)
		stack[2 * index] = CODE(CALLER);
	stack[2 * count] = CODE(ROOT);
}

static void the_depth_limit_is_exact(void **state)
{
	fill_callers(NATIVE_FRAMES_MAX - 2);
	run(CODE(LEAF), 0);
	assert_walk(WALK_WHOLE, NATIVE_FRAMES_MAX);
	fill_callers(NATIVE_FRAMES_MAX - 1);
	run(CODE(LEAF), 0);
	assert_walk(WALK_TOO_DEEP, NATIVE_FRAMES_MAX);
}

static void a_deferred_walk_resumes_to_the_same_stack(void **state)
{
	fill_callers(3);
	run(CODE(LEAF), 0);

	u64 hash = walk.hash;

	not_loaded = CALLER;
	run(CODE(LEAF), 0);
	assert_walk(WALK_DEFERRED, 1);
	not_loaded = -1;
	walk_native(&walk);
	assert_walk(WALK_WHOLE, 5);
	assert_int_equal(walk.hash, hash);
}

static void stacks_merge_by_function_only_where_the_row_names_one(void **state)
{
	u64 hashes[4];

	stack[0] = stack[1] = CODE(ROOT);
	for (int index = 0; index < 4; index++) {
		run(CODE(index / 2 ? CALLER : LEAF) + index, 0);
		hashes[index] = walk.hash;
	}
	assert_int_equal(hashes[0], hashes[1]);
	assert_int_not_equal(hashes[2], hashes[3]);
}

static void a_return_address_can_be_in_a_register(void **state)
{
	run(CODE(VFORK), 0);
	assert_walk(WALK_WHOLE, 2);
	/* But a caller's scratch registers are gone. */
	stack[0] = CODE(VFORK);
	run(CODE(LEAF), 0);
	assert_walk(WALK_NO_ROW, 2);
}

static void frame_pointers_skip_no_caller_in_a_prologue(void **state)
{
	stack[0] = CODE(CALLER);
	stack[2] = CODE(ROOT);
	stack[9] = CODE(ROOT);
	run(CODE(BARE), STACK + 8 * sizeof(u64));
	assert_walk(WALK_WHOLE, 2);
	instructions = 0xe5894855;
	run(CODE(BARE), STACK + 8 * sizeof(u64));
	assert_walk(WALK_WHOLE, 3);
}

static void bad_stacks_end_with_their_reason(void **state)
{
	run(CODE(STUCK), 0);
	assert_walk(WALK_INCONSISTENT, 1);
	run(CODE(BARE), 7);
	assert_walk(WALK_NO_ROW, 1);
	/* A guess that leads to no code adds no frame, and waits for no mapping. */
	stack[1] = UNMAPPED;
	run(CODE(BARE), STACK);
	assert_walk(WALK_NO_ROW, 1);
	/* A frame that is its own caller. */
	stack[0] = STACK;
	stack[1] = CODE(BARE);
	run(CODE(BARE), STACK);
	assert_walk(WALK_NO_ROW, 2);
	rows[LEAF].offset = sizeof(stack) + 8;
	run(CODE(LEAF), 0);
	assert_walk(WALK_UNREADABLE, 1);
}

static void garbage_stays_within_bounds(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (size_t index = 0; index < STACK_WORDS; index++)
		stack[index] = g_rand_boolean(random)
				       ? CODE(g_rand_int_range(random, 0, KINDS))
				       : STACK + g_rand_int_range(random, 0, sizeof(stack));
	for (int round = 0; round < 20000; round++) {
		for (struct unwind_row *row = rows; row < rows + KINDS; row++)
			*row = (struct unwind_row){ .kind = g_rand_int_range(random, 0,
									     ROW_SIGNAL + 2),
						    .base = g_rand_int(random),
						    .offset = g_rand_int_range(random, -64, 512),
						    .operand = g_rand_int(random),
						    .slots_from_fp = g_rand_boolean(random),
						    .plain = g_rand_boolean(random),
						    .fp_slot = (s8)g_rand_int(random),
						    .extra_slot = (s8)g_rand_int(random) };
		run(CODE(LEAF), stack[round % STACK_WORDS]);
		assert_int_not_equal(walk.sample.native_end, WALK_ABSENT);
		assert_in_range(walk.sample.native_count, 1, NATIVE_FRAMES_MAX);
	}
}

static void generated_code_returns_to_the_nearest_loop_of_any_runtime(void **state)
{
	runtimes[0] = (struct runtime_process){
		.id = 1, .jit = { .loops = { { CODE(ROOT), 1 } }, .search_words = 16 }
	};
	runtimes[1] = (struct runtime_process){
		.id = 2, .jit = { .loops = { { CODE(LEAF), 1 } }, .search_words = 8 }
	};
	stack[4] = CODE(LEAF);
	stack[5] = CODE(ROOT);
	run(CODE(GENERATED), 0);
	assert_walk(WALK_WHOLE, 3);
	/*
	 * The second runtime's JIT has no such frame, and its loop is not skipped for the first's.
	 */
	runtimes[1].jit.search_words = 4;
	run(CODE(GENERATED), 0);
	assert_walk(WALK_NO_ROW, 1);
	runtimes[1].id = 0;
	run(CODE(GENERATED), 0);
	assert_walk(WALK_WHOLE, 2);
}

static bool generated_addresses_merge(void)
{
	run(CODE(GENERATED), 0);

	u64 hash = walk.hash;

	run(CODE(GENERATED) + 1, 0);
	return walk.hash == hash;
}

static void generated_code_merges_only_if_it_is_all_an_interpreters(void **state)
{
	assert_false(generated_addresses_merge());
	runtimes[0].id = 1;
	runtimes[1] = (struct runtime_process){ .id = 2, .jit.search_words = 8 };
	assert_true(generated_addresses_merge());
	runtimes[0].jit.has_other_jit = true;
	assert_false(generated_addresses_merge());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(the_depth_limit_is_exact, reset),
		cmocka_unit_test_setup(a_deferred_walk_resumes_to_the_same_stack, reset),
		cmocka_unit_test_setup(stacks_merge_by_function_only_where_the_row_names_one,
				       reset),
		cmocka_unit_test_setup(a_return_address_can_be_in_a_register, reset),
		cmocka_unit_test_setup(frame_pointers_skip_no_caller_in_a_prologue, reset),
		cmocka_unit_test_setup(generated_code_returns_to_the_nearest_loop_of_any_runtime,
				       reset),
		cmocka_unit_test_setup(generated_code_merges_only_if_it_is_all_an_interpreters,
				       reset),
		cmocka_unit_test_setup(bad_stacks_end_with_their_reason, reset),
		cmocka_unit_test_setup(garbage_stays_within_bounds, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
