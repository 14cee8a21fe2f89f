#include "elf/decode.h"

#include <string.h>

#include "elf/functions.h"

/* Only the parts of one split function jump into the middle of each other. */
#define PART_JUMPS_MIN 4
#define PART_CANDIDATES_MAX 64
#define FUNCTION_MAX_BYTES (1UL << 20)
#define SECTION_MAX_BYTES (256UL << 20)
#define CALL 0xe8
#define JUMP 0xe9
#define LOCK 0xf0

struct text {
	u64 address;
	const u8 *bytes;
	size_t size;
};

static struct text text_at(const struct binary *binary, u64 address, u64 size)
{
	struct text text = { .address = address };

	text.bytes = binary_bytes(binary, address, &text.size);
	text.size = MIN(text.size, size);
	return text;
}

static struct text text_of(const struct binary *binary, const struct symbol *function)
{
	return text_at(binary, function->address, MIN(function->size, FUNCTION_MAX_BYTES));
}

/*
 * Whether the code at offset `at` matches `pattern`, followed by a 32-bit operand. The pattern is
 * pairs of hex digits, in which '.' matches any digit. On a match, sets `operand` and advances `at`
 * past it.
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

bool decode_operand(const struct binary *binary, const struct symbol *function, const char *pattern,
		    size_t bytes, u32 *operand)
{
	struct text text = text_of(binary, function);
	size_t available;
	s32 value;

	/* match() reads four bytes after the pattern, which may be past the function's end. */
	binary_bytes(binary, function->address, &available);
	text.size = MIN(text.size + sizeof(value) - bytes, available);
	for (size_t start = 0; start < text.size; start++) {
		if (match(&text, &(size_t){ start }, pattern, &value)) {
			*operand = bytes == 1 ? (u8)value : (u32)value;
			return true;
		}
	}
	return false;
}

bool decode_has_compare_exchange(const struct binary *binary, const struct symbol *function)
{
	struct text text = text_of(binary, function);

	for (size_t at = 0; at + 4 <= text.size; at++) {
		const u8 *code = text.bytes + at;
		/* Skip a REX prefix without W, which only selects registers. */
		const u8 *opcode = code + 1 + ((code[1] & 0xf8) == 0x40);

		if (code[0] == LOCK && opcode[0] == 0x0f && opcode[1] == 0xb1)
			return true;
	}
	return false;
}

/* The address operand of the instruction whose opcode is at offset `start`, or 0. */
static u64 address_at(const struct text *text, size_t start)
{
	const u8 *code = text->bytes + start;
	s32 operand;

	if (start + 2 + sizeof(operand) > text->size)
		return 0;
	/* lea, mov or cmp with operand(%rip) */
	if ((code[1] & 0xc7) == 0x05 &&
	    (code[0] == 0x8d || code[0] == 0x8b || code[0] == 0x39 || code[0] == 0x3b)) {
		memcpy(&operand, code + 2, sizeof(operand));
		return text->address + start + 2 + sizeof(operand) + operand;
	}
	/* mov $operand,%reg */
	memcpy(&operand, code + 1, sizeof(operand));
	return (code[0] & 0xf8) == 0xb8 ? (u32)operand : 0;
}

GArray *decode_addresses(const struct binary *binary, const struct symbol *function)
{
	struct text text = text_of(binary, function);
	GArray *addresses = g_array_new(false, false, sizeof(u64));

	for (size_t start = 0; start < text.size; start++) {
		u64 address = address_at(&text, start);

		if (address)
			g_array_append_val(addresses, address);
	}
	return addresses;
}

static struct symbol function_around(const struct binary *binary, const struct functions *functions,
				     u64 address)
{
	u64 next, start = functions_around(functions, address, &next);
	GElf_Shdr cold;

	/* The last function is usually the trivial _fini, but after BOLT it is a cold part. */
	if (next == ~0ULL && binary_section(binary, ".text.cold", &cold) &&
	    address - cold.sh_addr < cold.sh_size)
		next = cold.sh_addr + cold.sh_size;
	return start && next != ~0ULL ? (struct symbol){ start, next - start }
				      : (struct symbol){ 0 };
}

/*
 * The target of a jump at offset `start`, if it is outside the function; or 0. With `calls` it
 * matches call and jmp, and otherwise jmp and conditional jumps.
 */
static u64 branch_at(const struct text *text, size_t start, bool calls)
{
	u8 opcode = text->bytes[start];
	size_t at = start;
	s32 operand;

	if (opcode != JUMP && opcode != (calls ? CALL : 0x0f))
		return 0;
	if (!match(text, &at, opcode == 0x0f ? "0f8." : "..", &operand) ||
	    at + operand < text->size)
		return 0;
	return text->address + at + operand;
}

GArray *decode_callees(const struct binary *binary, const struct symbol *function)
{
	struct functions *functions = functions_load(binary);
	struct text text = text_of(binary, function);
	GArray *callees = g_array_new(false, false, sizeof(struct symbol));

	for (size_t start = 0; start < text.size; start++) {
		u64 target = branch_at(&text, start, true);
		struct symbol callee = function_around(binary, functions, target);

		if (target && callee.address == target)
			g_array_append_val(callees, callee);
	}
	functions_free(functions);
	return callees;
}

struct symbol decode_other_part(const struct binary *binary, const struct symbol *function)
{
	g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
	struct functions *functions = functions_load(binary);
	struct text text = text_of(binary, function);
	guint best_votes = PART_JUMPS_MIN - 1;
	struct symbol best = { 0 };

	for (size_t start = 0; start < text.size; start++) {
		u64 target = branch_at(&text, start, false);
		struct symbol part =
			target ? function_around(binary, functions, target) : (struct symbol){ 0 };
		void *key = GSIZE_TO_POINTER(part.address);

		if (!part.address || part.address == target)
			continue;

		guint count = GPOINTER_TO_UINT(g_hash_table_lookup(votes, key)) + 1;

		g_hash_table_insert(votes, key, GUINT_TO_POINTER(count));
		if (count > best_votes) {
			best_votes = count;
			best = part;
		}
	}
	functions_free(functions);
	return best;
}

static bool is_among(const GArray *functions, u64 address)
{
	for (guint index = 0; index < functions->len; index++)
		if (g_array_index(functions, struct symbol, index).address == address)
			return true;
	return false;
}

/* Whether `function` jumps into any of `parts`. A jump to a part's start may be a tail call. */
static bool jumps_into(const struct binary *binary, const struct symbol *function,
		       const GArray *parts, bool counts_starts)
{
	struct text text = text_of(binary, function);

	for (size_t start = 0; start < text.size; start++) {
		u64 target = branch_at(&text, start, false);

		for (guint index = 0; target && index < parts->len; index++) {
			const struct symbol *part = &g_array_index(parts, struct symbol, index);

			if (target - part->address < part->size &&
			    (counts_starts || target != part->address))
				return true;
		}
	}
	return false;
}

GArray *decode_parts(const struct binary *binary, const struct symbol *function)
{
	g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
	GArray *parts = g_array_new(false, false, sizeof(struct symbol));
	struct symbol other = decode_other_part(binary, function);
	struct functions *functions = functions_load(binary);

	g_array_append_vals(parts, function, function->address != 0);
	g_array_append_vals(parts, &other, other.address != 0);
	for (guint index = 0; index < parts->len; index++) {
		struct text text = text_of(binary, &g_array_index(parts, struct symbol, index));

		g_hash_table_remove_all(tried);
		for (size_t start = 0; start < text.size && parts->len < DECODE_PARTS_MAX &&
				       g_hash_table_size(tried) < PART_CANDIDATES_MAX;
		     start++) {
			u64 target = branch_at(&text, start, false);
			struct symbol part = target ? function_around(binary, functions, target)
						    : (struct symbol){ 0 };

			if (!part.address || is_among(parts, part.address))
				continue;

			bool is_middle = target != part.address;
			bool is_new = g_hash_table_add(
				tried, GSIZE_TO_POINTER(2 * part.address + is_middle));

			if (is_new && jumps_into(binary, &part, parts, is_middle))
				g_array_append_val(parts, part);
		}
	}
	functions_free(functions);
	return parts;
}

static struct text section_text(const struct binary *binary, const char *name)
{
	GElf_Shdr header;

	if (!binary_section(binary, name, &header))
		return (struct text){ 0 };
	return text_at(binary, header.sh_addr, MIN(header.sh_size, SECTION_MAX_BYTES));
}

/* Finds a function in `text` that loads an address from `first` to `first` + `length`. */
static struct symbol find_address_user(const struct binary *binary, const struct text *text,
				       u64 first, u64 length)
{
	struct functions *functions = NULL;
	struct symbol user = { 0 };

	for (size_t at = 2; at + sizeof(s32) <= text->size && !user.address; at++) {
		s32 operand;

		/* This scans megabytes while samples wait, so test the operand before decoding. */
		memcpy(&operand, text->bytes + at, sizeof(operand));
		if (operand - first > length &&
		    text->address + at + sizeof(operand) + operand - first > length)
			continue;

		size_t start = at - 1;

		if (address_at(text, start) - first <= length ||
		    address_at(text, start - 1) - first <= length) {
			functions = functions ?: functions_load(binary);
			user = function_around(binary, functions, text->address + start);
		}
	}
	functions_free(functions);
	return user;
}

struct symbol decode_user_of(const struct binary *binary, const char *ending)
{
	/* .bolt.org.text has the functions that BOLT did not move, and dead copies of the rest. */
	static const char *const sections[] = { ".text", ".text.cold", ".text.warm",
						".bolt.org.text" };
	struct text constants = section_text(binary, ".rodata");
	const u8 *found =
		constants.size ? memmem(constants.bytes, constants.size, ending, strlen(ending) + 1)
			       : NULL;
	struct symbol user = { 0 };

	if (!found)
		return user;

	const u8 *first = found;

	while (first > constants.bytes && g_ascii_isprint(first[-1]))
		first--;
	for (size_t index = 0; index < G_N_ELEMENTS(sections) && !user.address; index++) {
		struct text text = section_text(binary, sections[index]);

		user = find_address_user(binary, &text,
					 constants.address + (first - constants.bytes),
					 found - first);
	}
	return user;
}

/* Local-exec TLS, for an executable's private variable. Positive offsets are libc's. */
static bool tls_fixed_at(const struct text *text, size_t start, struct tls_variable *variable)
{
	size_t at = start;
	s32 offset, other;

	/* mov %fs:offset,%reg; or a longer form that loads thread pointer and offset in turn. */
	bool found = match(text, &(size_t){ start }, "644.8b.425", &offset) && offset;

	if (!found)
		found = match(text, &at, "64488b0425", &other) &&
			match(text, &at, "4.8...", &offset);
	if (!found)
		found = match(text, &(size_t){ start }, "48c7c.", &offset) &&
			match(text, &(size_t){ start + 7 }, "64", &other);
	*variable = (struct tls_variable){ .offset = found ? offset : 0, .model = TLS_FIXED };
	return variable->offset < 0;
}

/* The initial-exec model: in an executable that exports the variable, or a start-up library. */
static bool tls_got_offset_at(const struct text *text, size_t start, struct tls_variable *variable)
{
	size_t at = start;
	s32 entry, other;

	/* mov entry(%rip),%rax; mov %fs:(%rax),%reg */
	if (!match(text, &at, "488b05", &entry) || !match(text, &(size_t){ at }, "64", &other) ||
	    (other & 0xc7fff8) != 0x8b48) {
		at = start;
		/* mov %fs:0,%rax; add entry(%rip),%rax */
		if (!match(text, &at, "64488b0425", &other) || other ||
		    !match(text, &at, "480305", &entry))
			return false;
	}
	*variable =
		(struct tls_variable){ .got = text->address + at + entry, .model = TLS_GOT_OFFSET };
	return true;
}

/* The dynamic models, in a library: lea pair(%rip),%rdi, and then a call of __tls_get_addr. */
static bool tls_got_pair_at(const struct text *text, size_t at, struct tls_variable *variable)
{
	s32 pair, unused;

	if (!match(text, &at, "488d3d", &pair))
		return false;
	*variable =
		(struct tls_variable){ .got = text->address + at + pair, .model = TLS_GOT_PAIR };
	if (match(text, &at, "666648e8", &unused) || match(text, &at, "6648ff15", &unused))
		return true;
	/* Local-dynamic: the call returned the module's TLS block. mov offset(%rax),%reg */
	return (match(text, &at, "e8", &unused) || match(text, &at, "ff15", &unused)) &&
	       match(text, &at, "4.8b..", &variable->offset);
}

bool decode_tls_variable(const struct binary *binary, const struct symbol *function,
			 struct tls_variable *variable)
{
	struct text text = text_of(binary, function);

	for (size_t start = 0; start < text.size; start++)
		if (tls_fixed_at(&text, start, variable) ||
		    tls_got_offset_at(&text, start, variable) ||
		    tls_got_pair_at(&text, start, variable))
			return true;
	return false;
}
