/* Recovers from Ruby's machine code its stripped symbols, and offsets that patch releases move. */
#include "elf/decode.h"
#include "runtime/ruby/ruby.h"

/* vm_exec_core() is about 20 KiB, and nothing else that rb_vm_exec() calls comes near. */
#define CORE_MIN_BYTES 8192
/* The functions that are searched are short. These limits bound the work on a crafted file. */
#define ADDRESSES_MAX 1024
#define CALLEES_MAX 64
#define ACCESSOR_MAX_BYTES 32
#define STRUCTURE_MAX_BYTES 4096
#define SYMBOLS_TABLE 16
#define DURING_GC_BIT 5
/* YJIT pushes three registers on entry, and some more around its own stubs. */
#define JIT_USUAL_WORD 3
#define JIT_SEARCH_WORDS 24

static struct symbol exported(const struct ruby *ruby, const char *name)
{
	struct symbol symbol = { 0 };

	binary_find_symbol(ruby->runtime.binary, SHT_DYNSYM, name, &symbol);
	return symbol;
}

static bool operand_in(const struct ruby *ruby, const char *function, const char *pattern,
		       size_t bytes, u32 *operand)
{
	struct symbol symbol = exported(ruby, function);

	return decode_operand(ruby->runtime.binary, &symbol, pattern, bytes, operand);
}

/* rb_id2str() reads last_id, at the start of ruby_global_symbols, and then its `ids` table. */
static u64 symbols_in(const struct binary *binary, const struct symbol *function)
{
	g_autoptr(GArray) addresses = decode_addresses(binary, function);

	g_array_set_size(addresses, MIN(addresses->len, ADDRESSES_MAX));
	for (guint index = 0; index + 1 < addresses->len; index++) {
		u64 address = g_array_index(addresses, u64, index);

		for (guint later = index + 1; later < addresses->len; later++)
			if (g_array_index(addresses, u64, later) == address + SYMBOLS_TABLE &&
			    address % sizeof(u64) == 0 && address > function->address)
				return address;
	}
	return 0;
}

static bool find_symbols(struct ruby *ruby)
{
	const struct binary *binary = ruby->runtime.binary;
	struct symbol lookup = exported(ruby, "rb_id2str");
	g_autoptr(GArray) callees = decode_callees(binary, &lookup);
	u64 *symbols = &ruby->process.symbols;

	*symbols = symbols_in(binary, &lookup);
	for (guint index = 0; index < MIN(callees->len, CALLEES_MAX) && !*symbols; index++)
		*symbols = symbols_in(binary, &g_array_index(callees, struct symbol, index));
	/* cmp $operand,%rdi */
	return *symbols &&
	       operand_in(ruby, "rb_id2str", "4881ff", 4, &ruby->process.last_operator_id);
}

static bool take_if_loop(struct ruby *ruby, const struct symbol *candidate)
{
	g_autoptr(GArray) callees = decode_callees(ruby->runtime.binary, candidate);

	for (guint index = 0; index < callees->len; index++) {
		const struct symbol *core = &g_array_index(callees, struct symbol, index);

		if (core->size >= CORE_MIN_BYTES) {
			runtime_add_function(&ruby->runtime, candidate, ROLE_LOOP_ENTRY);
			runtime_add_function(&ruby->runtime, core, ROLE_LOOP);
			return true;
		}
	}
	return false;
}

static bool find_loop(struct ruby *ruby)
{
	struct symbol entry = exported(ruby, "rb_vm_exec");
	struct symbol caller = exported(ruby, "rb_iseq_eval");
	g_autoptr(GArray) callees = decode_callees(ruby->runtime.binary, &caller);

	if (entry.name)
		return take_if_loop(ruby, &entry);
	for (guint index = MIN(callees->len, CALLEES_MAX); index--;)
		if (take_if_loop(ruby, &g_array_index(callees, struct symbol, index)))
			return true;
	return false;
}

static void find_collector_flag(struct ruby *ruby)
{
	struct ruby_process *process = &ruby->process;
	struct symbol test = exported(ruby, "rb_during_gc");
	g_autoptr(GArray) addresses = decode_addresses(ruby->runtime.binary, &test);
	u32 objspace, bit;

	/* Where the variable is exported, the code goes through the GOT. */
	process->vm = exported(ruby, "ruby_current_vm_ptr").address;
	if (!process->vm && addresses->len)
		process->vm = g_array_index(addresses, u64, 0);
	/* mov objspace(%rax),%rax; movzbl flags(%rax),%eax; shr $bit,%al */
	if (process->vm && operand_in(ruby, "rb_during_gc", "488b80", 4, &objspace) &&
	    operand_in(ruby, "rb_during_gc", "0fb640", 1, &process->objspace_flags) &&
	    operand_in(ruby, "rb_during_gc", "c0e8", 1, &bit) && bit == DURING_GC_BIT)
		process->vm_objspace = objspace;
}

static void find_blocking_region(struct ruby *ruby)
{
	u32 region;

	/* cmpq $0,region(%rax) */
	if ((operand_in(ruby, "ruby_thread_has_gvl_p", "4883b8", 4, &region) ||
	     operand_in(ruby, "ruby_thread_has_gvl_p", "488378", 1, &region)) &&
	    region < STRUCTURE_MAX_BYTES)
		ruby->process.thread_blocking_region = region;
}

/* The GVL is at a fixed distance from threads.cnt, which rb_thread_alone() compares with 1. */
static void find_lock_holder(struct ruby *ruby)
{
	const struct binary *binary = ruby->runtime.binary;
	struct symbol alone = exported(ruby, "rb_thread_alone");
	g_autoptr(GArray) callees = decode_callees(binary, &alone);
	u32 count;
	/* cmpl $1,count(%reg), where the accessor is inlined */
	bool found = decode_operand(binary, &alone, "83b.", 4, &count);

	for (guint index = 0; index < MIN(callees->len, CALLEES_MAX) && !found; index++) {
		const struct symbol *callee = &g_array_index(callees, struct symbol, index);

		/* mov count(%rdi),%eax */
		found = callee->size <= ACCESSOR_MAX_BYTES &&
			decode_operand(binary, callee, "8b87", 4, &count);
	}
	if (found && count < STRUCTURE_MAX_BYTES)
		ruby->process.ractor_lock_holder = count + ruby->process.layout.lock_holder;
}

const char *ruby_inspect(struct ruby *ruby)
{
	struct ruby_process *process = &ruby->process;
	struct symbol accessor = exported(ruby, "rb_thread_current");

	if (!decode_tls_variable(ruby->runtime.binary, &accessor, &process->context))
		return "rb_thread_current";
	if (!find_symbols(ruby))
		return "rb_id2str";
	if (!find_loop(ruby))
		return "rb_iseq_eval";
	/* add shapes(%rdx),%rax */
	if (process->layout.class_storage == RUBY_CLASS_SHAPE &&
	    !operand_in(ruby, "rb_shape_get_shape_by_id", "48038.", 4, &process->vm_shapes))
		return "rb_shape_get_shape_by_id";
	find_collector_flag(ruby);
	find_blocking_region(ruby);
	find_lock_holder(ruby);
	if (!process->ractor_lock_holder)
		ruby->runtime.caveat = "has unfamiliar code in rb_thread_alone, so [gc] is not "
				       "marked, and no holder of the GVL is shown";
	else if (!process->vm_objspace)
		ruby->runtime.caveat = "has unfamiliar code in rb_during_gc, so [gc] is not marked";
	else if (!process->thread_blocking_region)
		ruby->runtime.caveat = "has unfamiliar code in ruby_thread_has_gvl_p, so waits for "
				       "the GVL count as sleep";
	ruby->runtime.jit_usual_word = JIT_USUAL_WORD;
	ruby->runtime.jit_search_words = JIT_SEARCH_WORDS;
	return NULL;
}
