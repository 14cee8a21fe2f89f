#include "binary/decode_x86_64.h"

#include <string.h>

#include "binary/functions.h"

/* A function jumps to its cold part many times, and to any other function only for a tail call. */
#define COLD_JUMPS_MIN 8

struct text {
	u64 address;
	const u8 *bytes;
	size_t size;
};

static struct text text_of(const struct binary *binary, const struct symbol *function)
{
	struct text text = { .address = function->address };

	text.bytes = binary_bytes(binary, function->address, &text.size);
	text.size = MIN(text.size, function->size);
	return text;
}

/*
 * Whether the code at `at` matches `pattern`, a string of hex digit pairs in which '.' is any digit
 * and which a 32-bit operand follows. If so, sets `operand` and moves `at` behind it.
 */
static bool match(const struct text *text, size_t *at, const char *pattern, s32 *operand)
{
	size_t length = strlen(pattern) / 2;

	if (*at + length + sizeof(*operand) > text->size)
		return false;
	for (size_t digit = 0; pattern[digit]; digit++) {
		int nibble = text->bytes[*at + digit / 2] >> (digit % 2 ? 0 : 4) & 0xf;

		if (pattern[digit] != '.' && g_ascii_xdigit_value(pattern[digit]) != nibble)
			return false;
	}
	memcpy(operand, text->bytes + *at + length, sizeof(*operand));
	*at += length + sizeof(*operand);
	return true;
}

GArray *decode_constant_addresses(const struct binary *binary, const struct symbol *function)
{
	struct text text = text_of(binary, function);
	GArray *addresses = g_array_new(false, false, sizeof(u64));

	for (size_t start = 0; start < text.size; start++) {
		size_t at = start;
		s32 operand;
		u64 address;

		if (match(&text, &at, "4.8d..", &operand)) /* lea operand(%rip),%reg */
			address = text.address + at + operand;
		else if (match(&text, &at, "b.", &operand)) /* mov $operand,%reg */
			address = (u32)operand;
		else
			continue;
		g_array_append_val(addresses, address);
	}
	return addresses;
}

u64 decode_cold_part(const struct binary *binary, const struct symbol *function)
{
	g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
	struct functions *functions = functions_load(binary);
	struct text text = text_of(binary, function);
	guint best_votes = COLD_JUMPS_MIN - 1;
	u64 best = 0;

	for (size_t start = 0; start < text.size; start++) {
		size_t at = start;
		s32 operand;
		u64 next;

		/* A conditional jump. */
		if (text.bytes[start] != 0x0f || !match(&text, &at, "0f8.", &operand) ||
		    at + operand < text.size)
			continue;

		u64 target = functions_around(functions, text.address + at + operand, &next);
		guint count =
			GPOINTER_TO_UINT(g_hash_table_lookup(votes, GSIZE_TO_POINTER(target)));

		if (!target || next == ~0ULL)
			continue;
		g_hash_table_insert(votes, GSIZE_TO_POINTER(target), GUINT_TO_POINTER(++count));
		if (count > best_votes) {
			best_votes = count;
			best = target;
		}
	}
	functions_free(functions);
	return best;
}

bool decode_tls_variable(const struct binary *binary, const struct symbol *function,
			 struct tls_variable *variable)
{
	struct text text = text_of(binary, function);

	for (size_t start = 0; start < text.size; start++) {
		size_t at = start;
		s32 operand, unused;

		/* In an executable: mov %fs:operand,%reg. Positive offsets are the C library's. */
		if (match(&text, &at, "644.8b.425", &operand) && operand < 0) {
			*variable = (struct tls_variable){ .offset = operand };
			return true;
		}
		at = start;
		/* In a library: lea pair(%rip),%rdi; then a call of __tls_get_addr. */
		if (!match(&text, &at, "488d3d", &operand))
			continue;
		*variable = (struct tls_variable){ .got_pair = text.address + at + operand };
		if (match(&text, &at, "666648e8", &unused) ||
		    match(&text, &at, "6648ff15", &unused))
			return true;
		/* That gave the library's whole block: mov offset(%rax),%reg */
		if ((match(&text, &at, "e8", &unused) || match(&text, &at, "ff15", &unused)) &&
		    match(&text, &at, "4.8b..", &operand)) {
			variable->offset = operand;
			return true;
		}
	}
	return false;
}
