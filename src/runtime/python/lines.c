#include "runtime/python/lines.h"

#define RANGE_WITHOUT_LINE (-128)

#define ENTRY_START 0x80
#define VARINT_MORE 0x40
#define VARINT_BITS 6

enum location_kind {
	LOCATION_ONE_LINE = 10, /* 10 to 12: the line advances by 0, 1 or 2 */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

/* co_lnotab (3.9): pairs of a bytecode offset delta and a line delta. */
static s64 from_lnotab(const u8 *table, size_t size, struct python_line_cursor *cursor, s64 offset)
{
	for (; cursor->at + 1 < size && offset >= cursor->offset + table[cursor->at];
	     cursor->at += 2) {
		cursor->offset += table[cursor->at];
		cursor->line += (s8)table[cursor->at + 1];
	}
	return cursor->line;
}

/* co_linetable (3.10): pairs of a bytecode range's length and its line delta. */
static s64 from_ranges(const u8 *table, size_t size, struct python_line_cursor *cursor, s64 offset)
{
	for (; cursor->at + 1 < size; cursor->at += 2) {
		bool has_line = (s8)table[cursor->at + 1] != RANGE_WITHOUT_LINE;
		s64 line = cursor->line + (has_line ? (s8)table[cursor->at + 1] : 0);
		s64 end = cursor->offset + table[cursor->at];

		if (offset < end)
			return has_line ? line : 0;
		cursor->line = line;
		cursor->offset = end;
	}
	return 0;
}

static s64 next_varint(const u8 *table, size_t size, size_t *at)
{
	s64 value = 0;

	for (int shift = 0; *at < size && shift < 32; shift += VARINT_BITS) {
		u8 byte = table[(*at)++];

		value |= (s64)(byte & (VARINT_MORE - 1)) << shift;
		if (!(byte & VARINT_MORE))
			break;
	}
	return value;
}

static s64 next_signed_varint(const u8 *table, size_t size, size_t *at)
{
	s64 value = next_varint(table, size, at);

	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Decodes an entry's length and line, and moves `cursor` to its columns. Returns its kind. */
static int begin_location(const u8 *table, size_t size, struct python_line_cursor *cursor)
{
	int head = table[cursor->at++], kind = head >> 3 & 0xf;

	cursor->offset += (s64)((head & 7) + 1) * PYTHON_INSTRUCTION_BYTES;
	if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
		cursor->line += next_signed_varint(table, size, &cursor->at);
	else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
		cursor->line += kind - LOCATION_ONE_LINE;
	return kind;
}

/* The location table (from 3.11): only the first byte of each entry has its top bit set. */
static s64 from_locations(const u8 *table, size_t size, struct python_line_cursor *cursor,
			  s64 offset)
{
	struct python_line_cursor next = *cursor;

	for (; next.at < size; next.at++) {
		if (!(table[next.at] & ENTRY_START))
			continue;

		struct python_line_cursor after = next;
		int kind = begin_location(table, size, &after);

		if (offset < after.offset) {
			*cursor = next;
			return kind == LOCATION_NONE ? 0 : after.line;
		}
		next.line = after.line;
		next.offset = after.offset;
	}
	return 0;
}

bool python_next_span(const u8 *table, size_t size, struct python_line_cursor *cursor,
		      struct python_span *span)
{
	size_t *at = &cursor->at;

	if (*at >= size)
		return false;

	int kind = begin_location(table, size, cursor);

	*span = (struct python_span){ cursor->line, -1, cursor->line, -1 };
	if (kind == LOCATION_LONG) {
		span->end_line += next_varint(table, size, at);
		span->column = next_varint(table, size, at) - 1;
		span->end_column = next_varint(table, size, at) - 1;
	} else if (kind < LOCATION_ONE_LINE && *at < size) {
		span->column = kind << 3 | table[*at] >> 4;
		span->end_column = span->column + (table[(*at)++] & 0xf);
	} else if (kind < LOCATION_NO_COLUMNS && *at + 1 < size) {
		span->column = table[(*at)++];
		span->end_column = table[(*at)++];
	}
	return true;
}

int python_line_from(enum python_line_format format, const u8 *table, size_t size,
		     struct python_line_cursor *cursor, int offset)
{
	s64 line = cursor->line;

	if (offset >= 0 && format == PYTHON_LINES_LNOTAB)
		line = from_lnotab(table, size, cursor, offset);
	else if (offset >= 0 && format == PYTHON_LINES_RANGES)
		line = from_ranges(table, size, cursor, offset);
	else if (offset >= 0)
		line = from_locations(table, size, cursor, offset);
	return line > 0 && line == (int)line ? (int)line : 0;
}

int python_line_at(enum python_line_format format, const u8 *table, size_t size, int first_line,
		   int offset)
{
	return python_line_from(format, table, size,
				&(struct python_line_cursor){ .line = first_line }, offset);
}
