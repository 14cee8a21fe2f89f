#include "elf/table_names/references.h"

#include <string.h>

#define INSTRUCTION_MAX_BYTES 15
/* What decode() may read: prefixes up to the limit, and then the longest of everything else. */
#define LOOKAHEAD_BYTES 48
#define OPERAND_SIZE_PREFIX 0x66
#define REX_W 0x08
#define CALL_RELATIVE 0xe8
#define GROUP_5 0xff
#define MODRM_CALL_RELATIVE 0x15
#define MODRM_JUMP_RELATIVE 0x25

/*
 * What follows each opcode in 64-bit mode, in the layout of the Intel SDM's opcode maps.
 *
 *   .  nothing              m  ModRM                   p  it is a legacy prefix
 *   b  imm8                 B  ModRM, imm8             r  it is a REX prefix
 *   z  imm16 or imm32       Z  ModRM, imm16 or imm32   V  it is a VEX or EVEX prefix
 *   v  the same, or imm64   g  as B for TEST, else m   x  an opcode of the 0F map
 *   w  imm16                G  as Z for TEST, else m   y  an opcode of the 0F38 map
 *   e  imm16, imm8          j  a jump's rel8           Y  an opcode of the 0F3A map
 *   o  a 64-bit address     J  a jump's rel32          c  a call's rel32
 */
/* clang-format off */
static const char one_byte_map[] =
	"mmmmbz..mmmmbz.x" "mmmmbz..mmmmbz.." "mmmmbzp.mmmmbzp." "mmmmbzp.mmmmbzp."
	"rrrrrrrrrrrrrrrr" "................" "..VmppppzZbB...." "jjjjjjjjjjjjjjjj"
	"BZ.Bmmmmmmmmmmmm" "................" "oooo....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.VVBZe.w..b.." "mmmm....mmmmmmmm" "jjjjbbbbcJ.j...." "p.pp..gG......mm";
static const char two_byte_map[] =
	"mmmm.........m.B" "mmmmmmmmmmmmmmmm" "mmmm....mmmmmmmm" "........y.Y....."
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
	"JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBm.....mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

struct instruction {
	size_t size;
	char form; /* from the maps */
	u8 opcode; /* its first byte after the legacy and REX prefixes */
	u8 modrm;
	bool is_relative; /* its memory operand is `displacement` from the next instruction */
	s32 displacement;
	size_t immediate_size; /* the immediate is the instruction's last field */
};

/* Skips the rest of a VEX or EVEX prefix and the opcode, and returns the opcode's form. */
static char skip_vector_opcode(u8 prefix, const u8 **at)
{
	unsigned int map = prefix == 0xc5 ? 1 : **at & 7;

	*at += prefix == 0xc5 ? 2 : prefix == 0xc4 ? 3 : 4;
	if (map == 1)
		return two_byte_map[(*at)[-1]];
	return map == 3 ? 'B' : 'm';
}

static const u8 *skip_modrm(const u8 *at, struct instruction *instruction)
{
	u8 modrm = instruction->modrm = *at++, mode = modrm >> 6, base = modrm & 7;

	if (mode == 3)
		return at;
	instruction->is_relative = mode == 0 && base == 5;
	if (base == 4)
		base = *at++ & 7;
	memcpy(&instruction->displacement, at, sizeof(s32));
	return at + (mode == 1 ? 1 : mode == 2 || base == 5 ? sizeof(s32) : 0);
}

/* `code` must have LOOKAHEAD_BYTES. An invalid opcode is taken to be one byte long. */
static inline struct instruction decode(const u8 *code)
{
	struct instruction instruction = { 0 };
	const u8 *at = code;
	size_t operand_size = 4;
	char form;

	while (((form = one_byte_map[*at]) == 'r' || form == 'p') &&
	       at < code + INSTRUCTION_MAX_BYTES) {
		if (form == 'r' && *at & REX_W)
			operand_size = 8;
		else if (*at == OPERAND_SIZE_PREFIX)
			operand_size = 2;
		at++;
	}
	instruction.opcode = *at++;
	if (form == 'V')
		form = skip_vector_opcode(instruction.opcode, &at);
	else if (form == 'x')
		form = two_byte_map[*at++];
	if (form == 'y' || form == 'Y') {
		form = form == 'y' ? 'm' : 'B';
		at++;
	} else if (form == 'g' || form == 'G') {
		form = (char)((*at >> 3 & 7) > 1 ? 'm' : form == 'g' ? 'B' : 'Z');
	}
	if (form == 'm' || form == 'B' || form == 'Z')
		at = skip_modrm(at, &instruction);

	static const u8 fixed_sizes[128] = {
		['b'] = 1, ['B'] = 1, ['j'] = 1, ['w'] = 2,
		['e'] = 3, ['J'] = 4, ['c'] = 4, ['o'] = 8,
	};

	instruction.form = form;
	instruction.immediate_size = form == 'v'		  ? operand_size
				     : form == 'z' || form == 'Z' ? MIN(operand_size, 4)
								  : fixed_sizes[(u8)form];
	instruction.size = at - code + instruction.immediate_size;
	return instruction;
}

/* The instruction at the start of `available` bytes, which `padded` may be needed to extend. */
static const u8 *with_lookahead(const u8 *code, size_t available, u8 padded[LOOKAHEAD_BYTES])
{
	if (available >= LOOKAHEAD_BYTES)
		return code;
	memset(padded, 0, LOOKAHEAD_BYTES);
	return memcpy(padded, code, available);
}

static s64 immediate_of(const struct instruction *instruction, const u8 *code)
{
	const u8 *field = code + instruction->size - instruction->immediate_size;
	s32 value;

	if (instruction->immediate_size == 1)
		return (s8)*field;
	/* Of an imm64, the low half: only a file at a fixed, low address has addresses there. */
	memcpy(&value, field, sizeof(value));
	return value;
}

static bool is_group_5(const struct instruction *instruction, u8 modrm)
{
	return instruction->opcode == GROUP_5 && instruction->modrm == modrm;
}

void references_list(const struct binary *binary, struct span code, reference_callback *callback,
		     void *context)
{
	bool is_fixed = elf64_getehdr(binary_elf(binary))->e_type == ET_EXEC;
	size_t available;
	const u8 *bytes = binary_bytes(binary, code.address, &available);
	u8 padded[LOOKAHEAD_BYTES];

	for (size_t at = 0, end = MIN(code.size, available); at < end;) {
		const u8 *start = with_lookahead(bytes + at, available - at, padded);
		struct instruction instruction = decode(start);

		at += instruction.size;

		u64 next = code.address + at;

		if (instruction.form == 'j' || instruction.form == 'J') {
			u64 target = next + immediate_of(&instruction, start);

			if (target - code.address >= code.size)
				callback(REFERENCE_JUMP, target, context);
		} else if (instruction.form == 'c') {
			callback(REFERENCE_CALL, next + immediate_of(&instruction, start), context);
		} else if (is_fixed && instruction.immediate_size >= sizeof(s32)) {
			callback(REFERENCE_OPERAND, immediate_of(&instruction, start), context);
		}
		if (instruction.is_relative && !is_group_5(&instruction, MODRM_CALL_RELATIVE))
			callback(is_group_5(&instruction, MODRM_JUMP_RELATIVE)
					 ? REFERENCE_JUMP_THROUGH
					 : REFERENCE_OPERAND,
				 next + instruction.displacement, context);
	}
}

u64 references_stub_slot(const struct binary *binary, u64 address)
{
	static const u8 endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	size_t available;
	const u8 *bytes = binary_bytes(binary, address, &available);
	u8 padded[LOOKAHEAD_BYTES];

	if (!bytes)
		return 0;

	size_t at = available >= sizeof(endbr64) && memcmp(bytes, endbr64, sizeof(endbr64)) == 0
			    ? sizeof(endbr64)
			    : 0;
	struct instruction instruction = decode(with_lookahead(bytes + at, available - at, padded));

	return is_group_5(&instruction, MODRM_JUMP_RELATIVE)
		       ? address + at + instruction.size + instruction.displacement
		       : 0;
}

bool references_calls_pointer(const struct binary *binary, u64 return_address)
{
	u8 code[2 + sizeof(s32)];
	s32 operand;

	if (!binary_read(binary, code, sizeof(code), return_address - sizeof(code)) ||
	    (code[0] == GROUP_5 && code[1] == MODRM_CALL_RELATIVE))
		return false;
	memcpy(&operand, code + 2, sizeof(operand));
	/* The end of a shorter call, read as an operand, points far outside the file. */
	return code[1] != CALL_RELATIVE ||
	       !binary_file_offset(binary, return_address + operand, &(u64){ 0 });
}
