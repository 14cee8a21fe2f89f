/* Decodes a Ruby method's name and line table from the memory that the walker copied. */
#include <string.h>

#include "runtime/ruby/ruby.h"
#include "runtime/ruby/spelling.h"

#define DIRECT_RANK_BITS 7
#define SMALL_RANK_BITS 9
#define BITS_PER_WORD 64

struct ruby_code {
	struct script_code code;
	u32 bytecode; /* the low 32 bits of iseq_encoded, as `position` is of the pc */
	u64 words;
	size_t entry_count;
	size_t rank_words;
	s32 *lines; /* allocated after `ranks` */
	u64 ranks[];
};

struct reader {
	const struct runtime *runtime;
	u64 bias;
	const struct snapshot *memory;
	const struct code_record *record;
};

/* A NUL-terminated copy, or NULL. The names of built-in methods are in the ELF file itself. */
static void *read_span(const struct reader *reader, enum ruby_span which)
{
	struct span span = reader->record->spans[which];

	if (!span.size || span.size > (u64)RUBY_LINE_ENTRIES_MAX * RUBY_LINE_ENTRY_BYTES)
		return NULL;

	char *bytes = g_malloc0(span.size + 1);

	if (!runtime_read(reader->runtime, reader->bias, reader->memory, bytes, span.size,
			  span.address))
		g_clear_pointer(&bytes, g_free);
	return bytes;
}

static char *spell(const struct reader *reader, const char *label)
{
	const struct ruby *ruby = (const struct ruby *)reader->runtime;
	g_autofree char *base = read_span(reader, RUBY_BASE_LABEL);
	g_autofree char *owner = read_span(reader, RUBY_OWNER);
	struct ruby_label parts = { label, base, owner, reader->record->values[RUBY_IS_SINGLETON] };
	char name[2 * RUBY_STRING_MAX_BYTES + 2];

	ruby_spell(&ruby->process.layout, &parts, name, sizeof(name));
	return g_strdup(name);
}

struct script_code *ruby_read_code(const struct runtime *runtime, u64 bias,
				   const struct snapshot *memory, const struct code_record *record)
{
	struct reader reader = { runtime, bias, memory, record };
	g_autofree char *label = read_span(&reader, RUBY_LABEL);
	g_autofree u8 *entries = read_span(&reader, RUBY_LINES);
	g_autofree u64 *ranks = read_span(&reader, RUBY_RANKS);
	size_t entry_count = entries ? record->spans[RUBY_LINES].size / RUBY_LINE_ENTRY_BYTES : 0;
	size_t rank_words = ranks ? record->spans[RUBY_RANKS].size / sizeof(u64) : 0;

	if (!label)
		return NULL;

	struct ruby_code *code =
		g_malloc(sizeof(*code) + rank_words * sizeof(u64) + entry_count * sizeof(s32));

	*code = (struct ruby_code){
		.code = { &ruby_type, spell(&reader, label), read_span(&reader, RUBY_PATH),
			  record->spans[RUBY_REAL_PATH].size ? read_span(&reader, RUBY_REAL_PATH)
							     : NULL },
		.bytecode = record->values[RUBY_BYTECODE],
		.words = record->values[RUBY_BYTECODE_WORDS],
		.entry_count = entry_count,
		.rank_words = rank_words,
		.lines = (s32 *)(code->ranks + rank_words),
	};
	for (size_t index = 0; index < rank_words; index++)
		code->ranks[index] = ranks[index];
	for (size_t index = 0; index < entry_count; index++)
		memcpy(&code->lines[index], entries + index * RUBY_LINE_ENTRY_BYTES, sizeof(s32));
	return &code->code;
}

static u64 bit_field(u64 word, u64 index, u64 bits)
{
	return word >> index * bits & ((1U << bits) - 1);
}

/* As succ_index_lookup(): the number of insns_info entries up to `position`; 0 if unknown. */
static size_t rank_at(const struct ruby_code *code, u64 position)
{
	const size_t block_words = RUBY_RANK_BLOCK_BYTES / sizeof(u64);

	if (code->entry_count == 1)
		return 1;
	if (position < RUBY_RANKS_DIRECT) {
		size_t word = position / RUBY_RANKS_PER_WORD;

		return word < code->rank_words
			       ? bit_field(code->ranks[word], position % RUBY_RANKS_PER_WORD,
					   DIRECT_RANK_BITS)
			       : 0;
	}
	position -= RUBY_RANKS_DIRECT;

	/* A succ_dict_block: its starting rank, the rank before each word of bits, and the bits. */
	size_t start = RUBY_RANKS_DIRECT / RUBY_RANKS_PER_WORD +
		       position / RUBY_RANKS_PER_BLOCK * block_words;
	size_t word = position % RUBY_RANKS_PER_BLOCK / BITS_PER_WORD;

	if (start + block_words > code->rank_words)
		return 0;

	const u64 *block = code->ranks + start;

	return (u32)block[0] + (word ? bit_field(block[1], word - 1, SMALL_RANK_BITS) : 0) +
	       __builtin_popcountll(block[2 + word]
				    << (BITS_PER_WORD - 1 - position % BITS_PER_WORD));
}

int ruby_frame_line(const struct script_code *script_code, const struct script_frame *frame)
{
	const struct ruby_code *code = (const struct ruby_code *)script_code;
	u64 position = ((u32)frame->position - code->bytecode) / sizeof(u64);

	/* YJIT sets the innermost frame's program counter only when something may look at it. */
	if (position > code->words)
		return 0;

	/* The pc points past the instruction that is running. */
	size_t rank = rank_at(code, position ? position - 1 : 0);

	return rank && rank <= code->entry_count ? MAX(code->lines[rank - 1], 0) : 0;
}
