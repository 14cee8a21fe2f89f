#include "runtime/python/lines.h"

#define RANGE_WITHOUT_LINE (-128)

#define ENTRY_START 0x80
#define VARINT_MORE 0x40
#define VARINT_BITS 6
#define INSTRUCTION_BYTES 2

enum location_kind {
	LOCATION_ONE_LINE = 10, /* to 12: 0, 1 or 2 lines on */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

/* Pairs: how far the next line's code starts, and how far that line is. */
static s64 from_lnotab(const u8 *table, size_t size, s64 line, s64 offset)
{
	for (size_t at = 0; at + 1 < size; at += 2) {
		offset -= table[at];
		if (offset < 0)
			break;
		line += (s8)table[at + 1];
	}
	return line;
}

/* Pairs: the length of a range, and how far its line is from the last. */
static s64 from_ranges(const u8 *table, size_t size, s64 line, s64 offset)
{
	for (size_t at = 0; at + 1 < size; at += 2) {
		bool has_line = (s8)table[at + 1] != RANGE_WITHOUT_LINE;

		line += has_line ? (s8)table[at + 1] : 0;
		offset -= table[at];
		if (offset < 0)
			return has_line ? line : 0;
	}
	return 0;
}

static s64 signed_varint(const u8 *table, size_t size, size_t at)
{
	u64 value = 0;

	for (int shift = 0; at < size && shift < 32; at++, shift += VARINT_BITS) {
		value |= (u64)(table[at] & (VARINT_MORE - 1)) << shift;
		if (!(table[at] & VARINT_MORE))
			break;
	}
	return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

/* Entries of varying length, of which only the first byte has its top bit set. */
static s64 from_locations(const u8 *table, size_t size, s64 line, s64 offset)
{
	for (size_t at = 0; at < size; at++) {
		if (!(table[at] & ENTRY_START))
			continue;

		int kind = table[at] >> 3 & 0xf;

		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			line += signed_varint(table, size, at + 1);
		else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
			line += kind - LOCATION_ONE_LINE;
		offset -= (s64)((table[at] & 7) + 1) * INSTRUCTION_BYTES;
		if (offset < 0)
			return kind == LOCATION_NONE ? 0 : line;
	}
	return 0;
}

int python_line_at(enum python_line_format format, const u8 *table, size_t size, int first_line,
		   int offset)
{
	s64 line = first_line;

	if (offset >= 0 && format == PYTHON_LINES_LNOTAB)
		line = from_lnotab(table, size, line, offset);
	else if (offset >= 0 && format == PYTHON_LINES_RANGES)
		line = from_ranges(table, size, line, offset);
	else if (offset >= 0)
		line = from_locations(table, size, line, offset);
	return line > 0 && line == (int)line ? (int)line : 0;
}
