/* Names, lines and stacks, read straight from the interpreter's structures. */
#include "runtime/python/lines.h"
#include "runtime/python/shim/shim.h"
#include "runtime/python/text.h"

/* Hooks run on the program's stack, which may be a small one. */
#define NAME_BYTES 512
#define PATH_BYTES 1024
#define LONG_TABLE_BYTES 2048
#define CACHE_ENTRIES 8192
/* Keeps a difference in length from cancelling one in line. */
#define LENGTH_SPREAD 0xd6e8feb86659fd93ULL

void python_read_text(struct py_object *string, char *text, size_t size)
{
	const struct python_layout *layout = &python.version.layout;

	*text = '\0';
	if (!string || !(python_as_type(python_type_of(string))->flags & PY_TYPE_IS_STR))
		return;

	u8 state = ((u8 *)string)[layout->string.state] >> layout->string.state_shift;
	char *behind =
		(char *)string + (state & PYTHON_STRING_ASCII && state & PYTHON_STRING_COMPACT
					  ? layout->string.ascii_data
					  : layout->string.compact_data);
	/* An instance of a str subclass is not compact, and has a pointer to its characters. */
	const void *characters = state & PYTHON_STRING_COMPACT ? behind : python_field(behind, 0);

	if (characters)
		python_text_encode(characters, (size_t)python_field(string, layout->object.length),
				   state & PYTHON_STRING_KIND_MASK, text, size);
}

static int int_field(const void *object, size_t offset)
{
	return *(const int *)((const char *)object + offset);
}

static u32 describe_code(struct counters *counters, struct py_object *code)
{
	const struct python_layout *layout = &python.version.layout;
	char name[NAME_BYTES], bare_name[NAME_BYTES], file[PATH_BYTES];

	python_read_text(python_field(code, layout->code.name), name, sizeof(name));
	python_read_text(python_field(code, python.version.tracing.bare_name), bare_name,
			 sizeof(bare_name));
	python_read_text(python_field(code, layout->code.file), file, sizeof(file));
	return counters_symbol(counters,
			       &(struct symbol_names){ SYMBOL_FUNCTION,
						       int_field(code, layout->code.first_line),
						       name, file, .bare_name = bare_name });
}

/* A str's hash is of its bytes, which strings of different widths and lengths can share. */
static inline u64 text_key(struct py_object *string)
{
	const struct python_layout *layout = &python.version.layout;
	long hash = (long)python_field(string, layout->string.hash);

	if (COUNTERS_UNLIKELY(hash == -1))
		hash = python_as_type(&PyUnicode_Type)->hash(string);
	return hash + (u64)python_field(string, layout->object.length) * LENGTH_SPREAD;
}

/*
 * The key covers all that a symbol is made of, and no address, since those are reused at once.
 * Nothing is kept in co_extra: that makes CPython call the free functions of its other users.
 */
static inline u64 code_key(struct py_object *code)
{
	const struct python_layout *layout = &python.version.layout;
	struct py_object *name = python_field(code, layout->code.name);
	struct py_object *bare_name = python_field(code, python.version.tracing.bare_name);
	u64 place =
		(u64)session_state.generation << 32 | (u32)int_field(code, layout->code.first_line);

	/* The factors make the key depend on which string is in which field. */
	return map_mix(text_key(name) + 2 * text_key(bare_name) +
			       5 * text_key(python_field(code, layout->code.file)),
		       place);
}

static __attribute__((noinline)) u32 find_symbol(struct counters *counters, struct py_object *code,
						 u64 key)
{
	struct counters_thread *thread =
		session_local.epoch == session_state.thread_epoch ? session_local.thread : NULL;
	u32 symbol = thread ? map_get(&thread->symbol_cache, key | 1) : 0;

	if (!symbol && (symbol = describe_code(counters, code)) && thread)
		map_put(&thread->symbol_cache, key | 1, symbol);
	return symbol;
}

u32 python_symbol(struct counters *counters, struct py_object *code)
{
	/* An entry is one word, so it needs no lock: the key's high bits, then the symbol. */
	static u64 cache[CACHE_ENTRIES];
	u64 key = code_key(code), *slot = &cache[key % CACHE_ENTRIES];
	u64 entry = __atomic_load_n(slot, __ATOMIC_ACQUIRE);

	if (COUNTERS_UNLIKELY((entry ^ key) >= SHM_SYMBOLS)) {
		entry = key - key % SHM_SYMBOLS + find_symbol(counters, code, key);
		__atomic_store_n(slot, entry, __ATOMIC_RELEASE);
	}
	return entry % SHM_SYMBOLS;
}

static int position_of(void *frame, struct py_object *code)
{
	const struct python_layout *layout = &python.version.layout;
	char *bytecode = (char *)code + layout->code.bytecode;

	if (layout->instruction_bytes)
		return int_field(frame, layout->frame.instruction) * layout->instruction_bytes;
	if (layout->frame.bytecode_index)
		bytecode = python_field(python_field(code, layout->code.bytecode_copies),
					PYTHON_BYTECODE_COPIES_OFFSET +
						int_field(frame, layout->frame.bytecode_index) *
							sizeof(void *));
	return (int)((char *)python_field(frame, layout->frame.instruction) - bytecode);
}

int python_skip_incomplete(void **frame)
{
	const struct python_layout *layout = &python.version.layout;

	for (; *frame; *frame = python_caller(*frame)) {
		struct py_object *code = python_code(*frame);

		if (!code || python_type_of(code) != &PyCode_Type)
			continue;

		int position = position_of(*frame, code);

		if (!layout->code.first_traceable ||
		    ((u8 *)*frame)[layout->frame.owner] == PYTHON_OWNER_GENERATOR ||
		    position >= int_field(code, layout->code.first_traceable) * (int)sizeof(u16))
			return position;
	}
	return 0;
}

bool python_is_at_start(void *frame)
{
	int position = python_skip_incomplete(&frame);

	return frame && position == int_field(python_code(frame),
					      python.version.layout.code.first_traceable) *
					    (int)sizeof(u16);
}

u32 python_line(struct py_object *code, int position)
{
	/* Caches a position in a long line table, or a generated module takes quadratic time. */
	static struct {
		bool is_in_use;
		u64 key;
		struct python_line_cursor cursor;
	} last;
	const struct python_layout *layout = &python.version.layout;
	struct py_object *table = python_field(code, layout->code.line_table);
	const u8 *bytes = (u8 *)table + layout->object.bytes_data;
	size_t size = (size_t)python_field(table, layout->object.length);
	int first_line = int_field(code, layout->code.first_line);

	if (size < LONG_TABLE_BYTES || __atomic_exchange_n(&last.is_in_use, true, __ATOMIC_ACQUIRE))
		return python_line_at(python.version.line_format, bytes, size, first_line,
				      position);

	u64 key = map_mix(python_as_type(&PyBytes_Type)->hash(table), first_line);

	if (key != last.key || position < last.cursor.offset)
		last.cursor = (struct python_line_cursor){ .line = first_line };
	last.key = key;

	int line =
		python_line_from(python.version.line_format, bytes, size, &last.cursor, position);

	__atomic_store_n(&last.is_in_use, false, __ATOMIC_RELEASE);
	return line;
}

static bool next_frame(struct counters_chain *base, bool places, struct counters_frame *result)
{
	struct python_chain *chain = (struct python_chain *)base;
	int position = python_skip_incomplete(&chain->frame);

	if (!chain->frame)
		return false;

	struct py_object *code = python_code(chain->frame);
	u32 symbol = python_symbol(chain->counters, code);

	*result = (struct counters_frame){ (u64)chain->frame,
					   places ? counters_place(chain->counters, symbol,
								   python_line(code, position))
						  : symbol,
					   counters_symbol_at(chain->counters, symbol)->chosen };
	/* A greenlet is identified by its outermost traced frame. */
	if (result->chosen)
		base->shadow_stack = (u64)chain->frame;
	chain->frame = python_caller(chain->frame);
	return true;
}

struct python_chain python_chain(struct counters *counters, void *frame)
{
	return (struct python_chain){ { next_frame }, counters, frame };
}
