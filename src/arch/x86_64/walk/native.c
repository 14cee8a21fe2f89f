/* The native walker for x86-64. It uses unwind rows, and the frame pointer where there are none. */
#include "walk/common.h"

#define BIT(number) (1U << (number))

/* A frame pointer further than this from the stack pointer is assumed not to be one. */
#define GUESSED_FRAME_MAX_BYTES (16UL << 20)
/* How far below the initial stack pointer _start is when it makes its calls. */
#define ENTRY_FRAME_MAX_BYTES 16
#define JIT_SEARCH_WORDS_MAX 64

/* What a step returns when there is a caller; otherwise it returns an enum walk_end. */
#define STEPPED WALK_ABSENT

/* The kernel's struct sigcontext, which is this far above a signal trampoline's stack pointer. */
#define SIGNAL_CONTEXT_OFFSET 40
struct signal_context {
	u64 r8, r9, r10, r11, r12, r13, r14, r15, di, si, fp, bx, dx, ax, cx, sp, pc;
};

WALK_INLINE bool read_stack(struct walk *walk, u64 address, u64 *word)
{
	u64 left = walk->sample.stack_start - address;

	if (!walk_window_cover(walk, &walk->window, address, sizeof(u64), ROW_PLAIN_BYTES,
			       left < WALK_STACK_BLOCK_BYTES ? left : WALK_STACK_BLOCK_BYTES))
		return false;
	*word = walk_field(walk_window_at(&walk->window, address), 0);
	return true;
}

WALK_INLINE bool read_register(const struct cursor *cursor, u64 number, u64 *value)
{
	number = walk_opaque(number) & (CPU_REGISTERS - 1);
	*value = cursor->registers[number];
	return cursor->known & BIT(number);
}

WALK_INLINE void restore_register(struct walk *walk, enum cpu_register number, s8 slot, u64 base)
{
	struct cursor *cursor = &walk->sample.cursor;

	if (slot == SLOT_UNCHANGED)
		return;
	if (slot != SLOT_LOST &&
	    read_stack(walk, base + (s64)slot * sizeof(u64), &cursor->registers[number]))
		cursor->known |= BIT(number);
	else
		cursor->known &= ~BIT(number);
}

WALK_INLINE int return_to(struct cursor *cursor, u64 pc, u64 sp, u32 flags)
{
	cursor->pc = pc;
	cursor->registers[CPU_SP] = sp;
	cursor->known &= BIT(CPU_SP) | BIT(CPU_FP) | BIT(CPU_BX);
	cursor->flags = CURSOR_RETURNED | flags;
	return STEPPED;
}

WALK_FUNCTION int native_step_by_row(struct walk *walk)
{
	if (!walk)
		return WALK_UNREADABLE;

	struct cursor *cursor = &walk->sample.cursor;
	const struct unwind_row *row = &walk->row;
	u64 cfa, pc;

	if (!read_register(cursor, row->base, &cfa))
		return WALK_NO_ROW;
	cfa += row->offset;
	if (row->kind == ROW_DEREFERENCE) {
		if (!read_stack(walk, cfa, &cfa))
			return WALK_UNREADABLE;
		cfa += row->operand * sizeof(u64);
	} else if (row->kind == ROW_PLT && (cursor->pc & 15) >= row->operand) {
		cfa += sizeof(u64);
	}

	if (row->kind == ROW_RETURN_REGISTER) {
		if (!read_register(cursor, row->operand, &pc))
			return WALK_NO_ROW;
	} else if (cfa == cursor->registers[CPU_SP]) {
		return WALK_INCONSISTENT;
	} else if (!read_stack(walk, cfa - sizeof(u64), &pc)) {
		return WALK_UNREADABLE;
	}

	u64 slots = row->slots_from_fp ? cursor->registers[CPU_FP] : cfa;

	restore_register(walk, CPU_BX, row->extra_slot, slots);
	restore_register(walk, CPU_FP, row->fp_slot, slots);
	return_to(cursor, pc, cfa, 0);
	/* Coroutine libraries end their stacks this way. */
	return pc ? STEPPED : WALK_WHOLE;
}

/* The fast path, for nearly every frame: a `plain` row whose slots are already in the window. */
WALK_INLINE bool step_plain_frame(struct walk *walk)
{
	struct cursor *cursor = &walk->sample.cursor;
	const struct unwind_row *row = &walk->row;
	u64 cfa = cursor->registers[CPU_SP] + row->offset;

	if (!row->plain ||
	    !walk_window_holds(&walk->window, cfa - ROW_PLAIN_BYTES, ROW_PLAIN_BYTES))
		return false;

	const u8 *top = walk_window_at(&walk->window, cfa - ROW_PLAIN_BYTES);
	u64 pc = walk_field(top, ROW_PLAIN_BYTES - sizeof(u64));

	if (!pc)
		return false;
	if (row->extra_slot != SLOT_UNCHANGED) {
		cursor->registers[CPU_BX] =
			walk_field(top, ROW_PLAIN_BYTES + row->extra_slot * sizeof(u64));
		cursor->known |= BIT(CPU_BX);
	}
	if (row->fp_slot != SLOT_UNCHANGED) {
		cursor->registers[CPU_FP] =
			walk_field(top, ROW_PLAIN_BYTES + row->fp_slot * sizeof(u64));
		cursor->known |= BIT(CPU_FP);
	}
	return_to(cursor, pc, cfa, 0);
	return true;
}

WALK_FUNCTION int native_step_over_signal(struct walk *walk)
{
	if (!walk)
		return WALK_UNREADABLE;

	struct cursor *cursor = &walk->sample.cursor;
	const struct signal_context *context = (const void *)walk->object;
	u64 *registers = cursor->registers;

	if (!walk_read_object(walk, registers[CPU_SP] + SIGNAL_CONTEXT_OFFSET, sizeof(*context)))
		return WALK_UNREADABLE;
	registers[CPU_AX] = context->ax;
	registers[CPU_DX] = context->dx;
	registers[CPU_CX] = context->cx;
	registers[CPU_BX] = context->bx;
	registers[CPU_SI] = context->si;
	registers[CPU_DI] = context->di;
	registers[CPU_FP] = context->fp;
	registers[CPU_SP] = context->sp;
	registers[CPU_R8] = context->r8;
	registers[CPU_R9] = context->r9;
	registers[CPU_R10] = context->r10;
	registers[CPU_R11] = context->r11;
	registers[CPU_R12] = context->r12;
	registers[CPU_R13] = context->r13;
	registers[CPU_R14] = context->r14;
	registers[CPU_R15] = context->r15;
	cursor->pc = context->pc;
	cursor->known = CPU_ALL_REGISTERS;
	cursor->flags = 0;
	return STEPPED;
}

/*
 * The frame pointer is still the caller's on a function's first and last instructions, and
 * following it there would skip the caller. Returns how many bytes lie between the stack pointer
 * and the return address if the next instructions show that, or else -1.
 */
WALK_INLINE int frameless_depth(u64 code)
{
	if ((u32)code == 0xfa1e0ff3) /* endbr64 */
		return 0;
	if ((u32)code == 0xe5894855 || (u32)code == 0xec8b4855) /* push %rbp; mov %rsp,%rbp */
		return 0;
	if ((code & 0xffffff) == 0xe58948 || (code & 0xffffff) == 0xec8b48) /* mov %rsp,%rbp */
		return sizeof(u64);
	if ((u8)code == 0xc3) /* ret */
		return 0;
	return -1;
}

/* glibc's clone() has no CFI around its system call: test %rax,%rax; jl; jz; ret */
WALK_INLINE bool follows_clone(u64 code)
{
	return (code & 0xffffff00ffffffffULL) == 0xc30174007cc08548ULL;
}

WALK_FUNCTION int native_step_by_guess(struct walk *walk)
{
	if (!walk)
		return WALK_UNREADABLE;

	struct cursor *cursor = &walk->sample.cursor;
	u64 sp = cursor->registers[CPU_SP];
	u64 fp = cursor->registers[CPU_FP];
	u64 pc;

	/* The dynamic loader's entry point has no CFI. */
	if (walk->sample.stack_start - sp <= ENTRY_FRAME_MAX_BYTES)
		return WALK_WHOLE;
	if (!(cursor->flags & CURSOR_RETURNED)) {
		u64 code = walk_read_word(walk, cursor->pc);
		int depth = follows_clone(code) || cursor->flags & CURSOR_AT_ENTRY
				    ? 0
				    : frameless_depth(code);

		if (follows_clone(code) && !cursor->registers[CPU_AX])
			return WALK_WHOLE; /* the new thread */
		if (depth >= 0) {
			if (!read_stack(walk, sp + depth, &pc))
				return WALK_UNREADABLE;
			return return_to(cursor, pc, sp + depth + sizeof(u64), CURSOR_GUESSED);
		}
	}
	if (!(cursor->known & BIT(CPU_FP)) || fp % sizeof(u64) || fp - sp > GUESSED_FRAME_MAX_BYTES)
		return WALK_NO_ROW;
	if (!read_stack(walk, fp + sizeof(u64), &pc) ||
	    !read_stack(walk, fp, &cursor->registers[CPU_FP]))
		return WALK_NO_ROW;
	cursor->known &= ~BIT(CPU_BX);
	return return_to(cursor, pc, fp + 2 * sizeof(u64), CURSOR_GUESSED);
}

WALK_INLINE bool within(const struct span *span, u64 address)
{
	return address - span->address < span->size;
}

/* How the search for JIT code's return address classifies a stack word. The greater value wins. */
enum jit_word {
	JIT_WORD_BEYOND, /* further than a JIT's frame goes */
	JIT_WORD_DATA,
	JIT_WORD_BARRIER, /* a return into an evaluation loop, but an outer frame's: stop here */
	JIT_WORD_RETURN,
};

WALK_INLINE int classify_word(const struct jit_callers *jit, u64 index, u64 word)
{
	bool is_in_loop = within(&jit->loops[0], word) || within(&jit->loops[1], word);

	if (index >= jit->search_words)
		return is_in_loop ? JIT_WORD_BARRIER : JIT_WORD_BEYOND;
	if (is_in_loop || (index == jit->usual_word && within(&jit->interpreter, word)))
		return JIT_WORD_RETURN;
	return JIT_WORD_DATA;
}

/*
 * JIT code may belong to any runtime, so each is tried. This is a global function so that the
 * verifier checks it once, not once per word.
 */
WALK_FUNCTION int native_classify_slot(struct walk *walk, u64 slot, u64 index)
{
	u64 word;

	if (!walk || !read_stack(walk, slot, &word))
		return JIT_WORD_BEYOND;

	int meaning = classify_word(&walk->runtime.jit, index, word);

	for (u64 other = 0; walk_has_other_runtime(walk, other); other++) {
		int other_meaning = classify_word(&walk->other_runtimes[other].jit, index, word);

		meaning = other_meaning > meaning ? other_meaning : meaning;
	}
	return meaning;
}

WALK_INLINE bool has_script_jit(const struct walk *walk)
{
	bool has_jit = walk->runtime.jit.search_words;

	for (u64 other = 0; walk_has_other_runtime(walk, other); other++)
		has_jit |= walk->other_runtimes[other].jit.search_words != 0;
	return has_jit;
}

/* See struct jit_callers. */
WALK_FUNCTION int native_step_out_of_jit(struct walk *walk)
{
	if (!walk)
		return WALK_UNREADABLE;

	struct cursor *cursor = &walk->sample.cursor;
	u64 slot = cursor->registers[CPU_SP];
	int meaning = has_script_jit(walk) ? JIT_WORD_DATA : JIT_WORD_BEYOND;

	/* Stop at the frame pointer: then the JIT does keep one, or is not an interpreter's. */
	for (u64 index = 0; index < JIT_SEARCH_WORDS_MAX && meaning == JIT_WORD_DATA &&
			    slot != cursor->registers[CPU_FP];
	     index++, slot += sizeof(u64))
		meaning = native_classify_slot(walk, slot, index);
	if (meaning != JIT_WORD_RETURN)
		return native_step_by_guess(walk);
	cursor->known &= ~BIT(CPU_BX);
	return return_to(cursor, walk_field(walk_window_at(&walk->window, slot - sizeof(u64)), 0),
			 slot, CURSOR_GUESSED);
}

WALK_INLINE void push_frame(struct walk *walk, u64 address)
{
	const struct cursor *cursor = &walk->sample.cursor;
	struct native_frame *frame = walk_sample_word(walk, sample_word_count(&walk->sample));
	bool by_function = walk->row.function && !walk->exact_addresses;

	*frame = (struct native_frame){
		.address = address,
		.returned = address != cursor->pc,
		.signal = walk->row.kind == ROW_SIGNAL,
		.sp = cursor->registers[CPU_SP],
	};
	walk->sample.native_count++;
	/* Script frames say what an interpreter's JIT code runs, so hash it all as one function. */
	if (walk->row.kind == ROW_GENERATED && !walk->exact_addresses &&
	    !walk->runtime.jit.has_other_jit && has_script_jit(walk))
		address = 0;
	walk->hash =
		walk_mix(walk->hash, by_function ? walk->row_bias + walk->row.function : address);
}

WALK_INLINE int find_row(struct walk *walk, u64 address)
{
	u64 tag = walk_mix(walk_mix(0, walk->sample.table), address);
	struct cached_row *cached = &walk->row_cache[walk_opaque(tag >> 32) & (WALK_ROW_SLOTS - 1)];

	if (cached->tag == tag && walk->cache_rows) {
		walk->row = cached->row;
		walk->row_bias = cached->bias;
		return ROW_FOUND;
	}

	int lookup = walk_find_row(walk, address);

	if (lookup == ROW_FOUND)
		*cached = (struct cached_row){ tag, walk->row_bias, walk->row };
	return lookup;
}

WALK_INLINE int step(struct walk *walk)
{
	const struct cursor *cursor = &walk->sample.cursor;
	/* A call or system call can be a function's last instruction. */
	u64 address = cursor->pc - !!(cursor->flags & (CURSOR_RETURNED | CURSOR_IN_SYSCALL));

	if (walk->sample.native_count >= NATIVE_FRAMES_MAX)
		return WALK_TOO_DEEP;

	int lookup = find_row(walk, address);

	/* After a guess, an unmapped address means a bad guess, not a library yet to be loaded. */
	if (lookup == ROW_NOT_MAPPED && cursor->flags & CURSOR_GUESSED)
		return WALK_NO_ROW;
	if (lookup != ROW_FOUND)
		return WALK_DEFERRED;

	push_frame(walk, address);
	if (step_plain_frame(walk))
		return STEPPED;
	switch (walk->row.kind) {
	case ROW_ROOT:
		return WALK_WHOLE;
	case ROW_UNSUPPORTED:
		return WALK_NO_ROW;
	case ROW_NONE:
		return native_step_by_guess(walk);
	case ROW_GENERATED:
		return native_step_out_of_jit(walk);
	case ROW_SIGNAL:
		return native_step_over_signal(walk);
	default:
		return native_step_by_row(walk);
	}
}

WALK_INLINE int native_step(struct walk *walk)
{
	walk->sample.native_end = step(walk);
	return walk->sample.native_end == STEPPED ? WALK_CONTINUE : WALK_STOP;
}
WALK_DEFINE_LOOP(native_step)

int walk_native(struct walk *walk)
{
	if (!walk)
		return 0;
	walk->window.size = 0;
	native_step_loop(walk, NATIVE_FRAMES_MAX + 1);
	return 0;
}
