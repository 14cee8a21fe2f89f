/*
 * Finds the name by which a frame calls a function, from 3.11.
 *
 * In the source, `a.b.c(x)` starts where `a`, `a.b` and `a.b.c` do, and its callable is the longest
 * of those. The location table has each instruction's span of source, so it shows which one loaded
 * the callable, with no need to follow the stack. A conditional callable is in parentheses, so
 * nothing in it starts where the call does.
 */
#include "runtime/python/calls/opcodes.h"
#include "runtime/python/code.h"
#include "runtime/python/lines.h"
#include "runtime/python/objects/reader_private.h"

#define NAME_MAX_LENGTH 256
/* What may precede a load or a call under its span, such as EXTENDED_ARG, KW_NAMES or PRECALL. */
#define PREFIX_MAX_BYTES (4L * PYTHON_INSTRUCTION_BYTES)
/* These bits of ob_refcnt are set in a link of the allocator's free list. */
#define LINK_BITS (0xffffULL << 32)

struct live_code {
	struct python_reader reader;
	const struct python_version *version;
	const struct python_code *code;
};

struct instruction {
	enum python_opcode opcode;
	u32 argument;
};

/* Consecutive instructions with one span. An entry of the table may begin in an inline cache. */
struct run {
	s64 start, end;
	struct python_span span;
};

static bool is_allocated(const struct live_code *live)
{
	u64 references = word_at(&live->reader, live->code->address);

	return live->version->free_threaded || ((u32)references && !(references & LINK_BITS));
}

static bool is_same_code(const struct live_code *live)
{
	const struct python_code *code = live->code;
	u8 header[PYTHON_CODE_MAX_BYTES];

	/* Without co_version, eval("min(a)") and then eval("max(a)") can have the same key. */
	if (!live->reader.layout->code.version && (!code->code.path || *code->code.path == '<'))
		return false;
	return is_allocated(live) &&
	       page_cache_read(live->reader.memory, header, live->reader.layout->code.size,
			       code->address) &&
	       python_code_digest(live->reader.layout, header) == code->digest;
}

static struct instruction instruction_at(const struct live_code *live, s64 offset)
{
	u8 bytes[2];

	if (offset < 0 ||
	    !page_cache_read(live->reader.memory, bytes, sizeof(bytes),
			     live->code->address + live->reader.layout->code.bytecode + offset))
		return (struct instruction){ OP_OTHER };
	return (struct instruction){ python_opcode_of(live->version->minor, bytes[0]), bytes[1] };
}

/* The first instruction of a run, after any prefixes; as OP_NAME, OP_METHOD or OP_PLAIN_ATTR. */
static struct instruction load_in(const struct live_code *live, const struct run *run)
{
	struct instruction load = { OP_PUSH_NULL };

	for (s64 offset = run->start;
	     offset < run->end && offset - run->start <= PREFIX_MAX_BYTES &&
	     (load.opcode == OP_PUSH_NULL || load.opcode == OP_EXTENDED_ARG);
	     offset += PYTHON_INSTRUCTION_BYTES) {
		u32 high = load.opcode == OP_EXTENDED_ARG ? load.argument << 8 : 0;

		load = instruction_at(live, offset);
		load.argument |= high;
	}
	if (load.opcode == OP_GLOBAL)
		return (struct instruction){ OP_NAME, load.argument >> 1 };
	if (load.opcode == OP_ATTR)
		return (struct instruction){ load.argument & 1 ? OP_METHOD : OP_PLAIN_ATTR,
					     load.argument >> 1 };
	return load.opcode >= OP_NAME ? load : (struct instruction){ OP_OTHER };
}

static bool start_together(const struct python_span *one, const struct python_span *other)
{
	return one->column >= 0 && one->line == other->line && one->column == other->column;
}

static s64 compare_ends(const struct python_span *one, const struct python_span *other)
{
	return one->end_line - other->end_line ?: one->end_column - other->end_column;
}

static bool next_run(const struct python_code *code, struct python_line_cursor *cursor,
		     struct run *run)
{
	struct python_line_cursor next;
	struct python_span span;

	run->start = cursor->offset;
	if (!python_next_span(code->table, code->table_size, cursor, &run->span))
		return false;
	for (next = *cursor; python_next_span(code->table, code->table_size, &next, &span) &&
			     start_together(&span, &run->span) && !compare_ends(&span, &run->span);)
		*cursor = next;
	run->end = cursor->offset;
	return true;
}

static struct instruction find_load(const struct live_code *live, int position)
{
	struct python_line_cursor start = { .line = live->code->first_line }, cursor = start;
	struct python_span longest = { 0 };
	struct instruction found = { OP_OTHER };
	struct run call, run;

	do {
		if (!next_run(live->code, &cursor, &call))
			return found;
	} while (call.end <= position);
	/* A decorator or `with` calls an expression's value, under that expression's own span. */
	if (position - call.start > PREFIX_MAX_BYTES)
		return found;
	for (cursor = start; next_run(live->code, &cursor, &run) && run.start < call.start;) {
		if (!start_together(&run.span, &call.span) ||
		    compare_ends(&run.span, &call.span) > 0 ||
		    compare_ends(&run.span, &longest) < 0)
			continue;
		if (!compare_ends(&run.span, &call.span)) {
			found.opcode = OP_OTHER;
			continue;
		}

		struct instruction load = load_in(live, &run);

		/* PUSH_NULL and KW_NAMES can have the callable's span too. */
		if (compare_ends(&run.span, &longest) > 0 || load.opcode != OP_OTHER)
			found = load;
		longest = run.span;
	}
	/* The span of an attribute on a later line starts at its name, so one may be missing. */
	if (found.opcode == OP_PLAIN_ATTR && longest.end_line != call.span.end_line)
		found.opcode = OP_OTHER;
	return found;
}

struct script_callee python_read_callee(const struct live_runtime *runtime,
					const struct script_code *code,
					const struct script_frame *frame)
{
	struct live_code live = { python_reader_of(runtime),
				  ((const struct python *)runtime->runtime)->version,
				  (const struct python_code *)code };
	const struct python_reader *reader = &live.reader;

	if (!reader->layout->code.bytecode || !is_same_code(&live))
		return (struct script_callee){ 0 };

	enum python_opcode opcode = instruction_at(&live, frame->position).opcode;

	if (opcode == OP_STORE_ITEM || opcode == OP_DELETE_ITEM)
		return (struct script_callee){
			g_strdup(opcode == OP_STORE_ITEM ? "__setitem__" : "__delitem__"), true
		};

	struct instruction load =
		opcode == OP_CALL ? find_load(&live, frame->position) : (struct instruction){ 0 };

	if (load.opcode == OP_OTHER)
		return (struct script_callee){ 0 };

	u64 names = field_of(reader, live.code->address, PYTHON_CODE_NAMES);
	u64 name = python_sequence_item(reader, python_open_sequence(reader, names), load.argument);
	g_autofree char *text = python_read_str(reader, name, NAME_MAX_LENGTH);

	/* The code may have been freed while its names were read. */
	page_cache_clear(reader->memory);
	return (struct script_callee){ is_same_code(&live) ? g_steal_pointer(&text) : NULL,
				       load.opcode != OP_NAME };
}
