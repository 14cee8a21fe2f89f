/* Decodes a PyCodeObject from the memory that the walker copied. */
#include "runtime/python/code.h"

#include <string.h>

#include "runtime/python/lines.h"
#include "runtime/python/text.h"

#define DIGEST_SPREAD 0x9e3779b97f4a7c15ULL

struct reader {
	const struct python *python;
	const struct python_layout *layout;
	const struct snapshot *memory;
	u64 bias;
};

static bool read_bytes(const struct reader *reader, void *to, size_t size, u64 address)
{
	return runtime_read(&reader->python->runtime, reader->bias, reader->memory, to, size,
			    address);
}

static bool read_word(const struct reader *reader, u64 address, u64 *word)
{
	return read_bytes(reader, word, sizeof(*word), address);
}

static char *read_string(const struct reader *reader, u64 field)
{
	const struct python_layout *layout = reader->layout;
	u8 data[PYTHON_STRING_MAX_BYTES], state;
	u64 address, length;

	if (!read_word(reader, field, &address) ||
	    !read_word(reader, address + layout->object.length, &length) ||
	    !read_bytes(reader, &state, sizeof(state), address + layout->string.state))
		return NULL;
	state >>= layout->string.state_shift;

	size_t width = state & PYTHON_STRING_KIND_MASK;

	if (!(state & PYTHON_STRING_COMPACT) || (width != 1 && width != 2 && width != 4))
		return NULL;
	length = MIN(length, sizeof(data) / width);
	address += state & PYTHON_STRING_ASCII ? layout->string.ascii_data
					       : layout->string.compact_data;
	if (!read_bytes(reader, data, length * width, address))
		return NULL;

	char text[2 * PYTHON_STRING_MAX_BYTES + PYTHON_TEXT_SPARE_BYTES];

	python_text_encode(data, length, width, text, sizeof(text));
	return g_strdup(text);
}

/* Allocates a python_code with its line table. If that is unreadable, the code has no lines. */
static struct python_code *read_line_table(const struct reader *reader, u64 field)
{
	const struct python_layout *layout = reader->layout;
	u64 address = 0, size = 0;
	bool whole = read_word(reader, field, &address) &&
		     read_word(reader, address + layout->object.length, &size) &&
		     size <= PYTHON_LINE_TABLE_MAX_BYTES;
	struct python_code *code = g_malloc0(sizeof(*code) + (whole ? size : 0));

	if (whole && read_bytes(reader, code->table, size, address + layout->object.bytes_data)) {
		code->line_format = reader->python->version->line_format;
		code->table_size = size;
	} else {
		/* In this format, unlike lnotab, an empty table gives no line. */
		code->line_format = PYTHON_LINES_LOCATIONS;
	}
	return code;
}

u64 python_code_digest(const struct python_layout *layout, const u8 *header)
{
	const struct span fields[] = {
		{ layout->object.type, sizeof(u64) },
		{ layout->object.length, sizeof(u64) },
		{ layout->code.name, sizeof(u64) },
		{ layout->code.line_table, sizeof(u64) },
		{ layout->code.first_line, sizeof(u32) },
		{ layout->code.version, layout->code.version ? sizeof(u32) : 0 },
	};
	u64 digest = 0;

	for (size_t index = 0; index < G_N_ELEMENTS(fields); index++) {
		u64 value = 0;

		memcpy(&value, header + fields[index].address, fields[index].size);
		digest = (digest + value) * DIGEST_SPREAD;
	}
	return digest;
}

struct script_code *python_read_code(const struct runtime *runtime, u64 bias,
				     const struct snapshot *memory,
				     const struct code_record *record)
{
	u64 address = record->address;
	const struct python *python = (const struct python *)runtime;
	const struct python_layout *layout = &python->version->layout;
	struct reader reader = { python, layout, memory, bias };
	struct python_code *code = read_line_table(&reader, address + layout->code.line_table);
	u8 header[PYTHON_CODE_MAX_BYTES];
	u16 instructions = 0;

	code->code.type = &python_type;
	code->code.name = read_string(&reader, address + layout->code.name);
	code->code.path = read_string(&reader, address + layout->code.file);
	if (!code->code.name || !read_bytes(&reader, &code->first_line, sizeof(code->first_line),
					    address + layout->code.first_line)) {
		script_code_free(&code->code);
		return NULL;
	}
	code->address = address;
	if (read_bytes(&reader, header, layout->code.size, address))
		code->digest = python_code_digest(layout, header);
	code->first_traceable = G_MININT;
	if (layout->code.first_traceable && read_bytes(&reader, &instructions, sizeof(instructions),
						       address + layout->code.first_traceable))
		code->first_traceable = instructions * (int)sizeof(u16);
	return &code->code;
}

int python_frame_line(const struct script_code *script_code, const struct script_frame *frame)
{
	const struct python_code *code = (const struct python_code *)script_code;

	/* The frame is still being set up, or is one of the interpreter's own trampolines. */
	if (frame->position < code->first_traceable && !(frame->flags & SCRIPT_GENERATOR))
		return -1;
	return python_line_at(code->line_format, code->table, code->table_size, code->first_line,
			      frame->position);
}
