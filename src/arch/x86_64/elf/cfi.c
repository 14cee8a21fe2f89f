#include "elf/cfi.h"

#include <dwarf.h>

#include "abi/registers.h"

#define WORD_BYTES 8

/* Parses a DW_OP_breg operation: a register plus an offset. */
static bool parse_base(const Dwarf_Op *operation, u64 *base, s64 *offset)
{
	if (operation->atom == DW_OP_bregx) {
		*base = operation->number;
		*offset = (s64)operation->number2;
	} else if (operation->atom >= DW_OP_breg0 && operation->atom <= DW_OP_breg31) {
		*base = operation->atom - DW_OP_breg0;
		*offset = (s64)operation->number;
	} else {
		return false;
	}
	return *base < CPU_REGISTERS && *offset == (s32)*offset;
}

/* Parses the rest of the CFA expression for a PLT: + (((pc & 15) >= threshold) << 3) */
static bool parse_plt(const Dwarf_Op *operations, size_t count, u8 *threshold)
{
	static const u8 atoms[] = { DW_OP_breg16, DW_OP_lit15, DW_OP_and, 0,
				    DW_OP_ge,	  DW_OP_lit3,  DW_OP_shl, DW_OP_plus };

	if (count != sizeof(atoms))
		return false;
	for (size_t index = 0; index < count; index++) {
		if (!atoms[index])
			*threshold = operations[index].atom - DW_OP_lit0;
		else if (operations[index].atom != atoms[index])
			return false;
	}
	return *threshold < 16;
}

/* Frames that realign the stack, and some in assembly, keep the old stack pointer in memory. */
static bool parse_dereference(const Dwarf_Op *operations, size_t count, u8 *words)
{
	if (count > 2 || operations[0].atom != DW_OP_deref ||
	    (count == 2 && operations[1].atom != DW_OP_plus_uconst))
		return false;

	u64 addend = count == 2 ? operations[1].number : 0;

	*words = addend / WORD_BYTES;
	return addend == (u64)*words * WORD_BYTES;
}

static enum row_kind parse_cfa(Dwarf_Frame *cfi_row, struct unwind_row *row)
{
	Dwarf_Op *operations;
	size_t count;
	u64 base;
	s64 offset;

	if (dwarf_frame_cfa(cfi_row, &operations, &count) < 0 || !count ||
	    !parse_base(operations, &base, &offset))
		return ROW_UNSUPPORTED;
	row->base = base;
	row->offset = (s32)offset;
	if (count == 1)
		return ROW_OFFSET;
	if (parse_dereference(operations + 1, count - 1, &row->operand))
		return ROW_DEREFERENCE;
	return parse_plt(operations + 1, count - 1, &row->operand) ? ROW_PLT : ROW_UNSUPPORTED;
}

/* Where the CFI says that the caller's value of a register is saved. */
struct saved_location {
	enum {
		UNDEFINED,
		SAME,
		AT_CFA,
		AT_FP,
		IN_REGISTER,
		ELSEWHERE
	} kind;
	s64 value; /* an offset, or a register number */
};

static struct saved_location find_saved(Dwarf_Frame *cfi_row, int number)
{
	Dwarf_Op storage[3], *operations;
	size_t count;
	u64 base;
	s64 offset;

	if (dwarf_frame_register(cfi_row, number, storage, &operations, &count) < 0)
		return (struct saved_location){ ELSEWHERE, 0 };
	if (!count)
		return (struct saved_location){ operations ? UNDEFINED : SAME, 0 };

	const Dwarf_Op *last = &operations[count - 1];
	bool from_cfa = operations[0].atom == DW_OP_call_frame_cfa;

	if (count == 1 && last->atom == DW_OP_regx)
		return (struct saved_location){ IN_REGISTER, (s64)last->number };
	if (count == 2 && from_cfa && last->atom == DW_OP_plus_uconst)
		return (struct saved_location){ AT_CFA, (s64)last->number };
	if (count == 1U + from_cfa && parse_base(last, &base, &offset) && base == CPU_FP)
		return (struct saved_location){ AT_FP, offset };
	return (struct saved_location){ ELSEWHERE, 0 };
}

static s8 slot_of(struct saved_location location, bool from_fp)
{
	s64 slot = location.value / WORD_BYTES;

	/* libdw reports a callee-saved register that the CFI does not mention as undefined. */
	if (location.kind == SAME || location.kind == UNDEFINED)
		return SLOT_UNCHANGED;
	if (location.kind != (from_fp ? AT_FP : AT_CFA) || location.value % WORD_BYTES ||
	    slot <= SLOT_LOST || slot >= SLOT_UNCHANGED)
		return SLOT_LOST;
	return (s8)slot;
}

static bool is_plain_slot(s8 slot)
{
	return slot == SLOT_UNCHANGED || (slot < 0 && slot >= -ROW_PLAIN_BYTES / WORD_BYTES);
}

struct unwind_row cfi_unwind_row(Dwarf_Frame *cfi_row, u64 *end)
{
	struct unwind_row row = { .kind = ROW_UNSUPPORTED };
	Dwarf_Addr row_end = 0;
	bool signal = false;
	int return_column = dwarf_frame_info(cfi_row, NULL, &row_end, &signal);
	struct saved_location return_address = find_saved(cfi_row, return_column);

	*end = row_end;
	if (signal)
		return (struct unwind_row){ .kind = ROW_SIGNAL };
	if (return_address.kind == UNDEFINED)
		return (struct unwind_row){ .kind = ROW_ROOT };

	enum row_kind kind = parse_cfa(cfi_row, &row);
	struct saved_location fp = find_saved(cfi_row, CPU_FP);

	if (return_address.kind == AT_CFA && return_address.value == -WORD_BYTES) {
		row.kind = kind;
	} else if (return_address.kind == IN_REGISTER && kind == ROW_OFFSET &&
		   (u64)return_address.value < CPU_REGISTERS) {
		row.kind = ROW_RETURN_REGISTER;
		row.operand = return_address.value;
	}
	row.slots_from_fp = fp.kind == AT_FP;
	row.fp_slot = slot_of(fp, row.slots_from_fp);
	row.extra_slot = slot_of(find_saved(cfi_row, CPU_BX), row.slots_from_fp);
	row.plain = row.kind == ROW_OFFSET && row.base == CPU_SP && row.offset > 0 &&
		    !row.slots_from_fp && is_plain_slot(row.fp_slot) &&
		    is_plain_slot(row.extra_slot);
	return row;
}
