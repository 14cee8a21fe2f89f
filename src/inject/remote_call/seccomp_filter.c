#include "inject/remote_call/seccomp_filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ptrace.h>

#include "abi/platform.h"

struct seccomp_filters *seccomp_filters_read(pid_t tid)
{
	g_autoptr(GPtrArray) programs =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	struct sock_filter instructions[BPF_MAXINSNS];
	long length;

	while ((length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, (long)programs->len,
				instructions)) > 0)
		g_ptr_array_add(programs, g_array_append_vals(
						  g_array_new(false, false, sizeof(*instructions)),
						  instructions, length));
	if (errno != ENOENT)
		return NULL;
	return g_memdup2(&(struct seccomp_filters){ g_steal_pointer(&programs) },
			 sizeof(struct seccomp_filters));
}

void seccomp_filters_free(struct seccomp_filters *filters)
{
	if (filters)
		g_ptr_array_unref(filters->programs);
	g_free(filters);
}

/* The state of the classic BPF interpreter. */
struct machine {
	uint32_t a, x, memory[BPF_MEMWORDS];
	struct seccomp_data data;
};

static uint32_t load(const struct machine *machine, const struct sock_filter *instruction)
{
	uint32_t word = 0;

	switch (BPF_MODE(instruction->code)) {
	case BPF_ABS:
		if (instruction->k <= sizeof(machine->data) - sizeof(word))
			memcpy(&word, (const char *)&machine->data + instruction->k, sizeof(word));
		return word;
	case BPF_MEM:
		return machine->memory[instruction->k % BPF_MEMWORDS];
	case BPF_LEN:
		return sizeof(machine->data);
	default:
		return instruction->k;
	}
}

/* Returns false after a division by zero, which ends the program. */
static bool calculate(uint32_t *a, uint16_t operation, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD:
		*a += operand;
		return true;
	case BPF_SUB:
		*a -= operand;
		return true;
	case BPF_MUL:
		*a *= operand;
		return true;
	case BPF_DIV:
		*a = operand ? *a / operand : 0;
		return operand;
	case BPF_AND:
		*a &= operand;
		return true;
	case BPF_OR:
		*a |= operand;
		return true;
	case BPF_XOR:
		*a ^= operand;
		return true;
	case BPF_LSH:
		*a <<= operand % 32;
		return true;
	case BPF_RSH:
		*a >>= operand % 32;
		return true;
	case BPF_NEG:
		*a = -*a;
		return true;
	default:
		return false;
	}
}

static uint32_t jump_distance(const struct sock_filter *instruction, uint32_t a, uint32_t operand)
{
	switch (BPF_OP(instruction->code)) {
	case BPF_JEQ:
		return a == operand ? instruction->jt : instruction->jf;
	case BPF_JGT:
		return a > operand ? instruction->jt : instruction->jf;
	case BPF_JGE:
		return a >= operand ? instruction->jt : instruction->jf;
	case BPF_JSET:
		return a & operand ? instruction->jt : instruction->jf;
	default:
		return instruction->k;
	}
}

/* The kernel has verified the program, so it has only the instructions that seccomp allows. */
static uint32_t run(const GArray *program, struct machine machine)
{
	for (uint64_t at = 0; at < program->len; at++) {
		const struct sock_filter *now = &g_array_index(program, struct sock_filter, at);
		uint32_t operand = BPF_SRC(now->code) == BPF_X ? machine.x : now->k;

		switch (BPF_CLASS(now->code)) {
		case BPF_LD:
			machine.a = load(&machine, now);
			break;
		case BPF_LDX:
			machine.x = load(&machine, now);
			break;
		case BPF_ST:
			machine.memory[now->k % BPF_MEMWORDS] = machine.a;
			break;
		case BPF_STX:
			machine.memory[now->k % BPF_MEMWORDS] = machine.x;
			break;
		case BPF_ALU:
			if (!calculate(&machine.a, BPF_OP(now->code), operand))
				return SECCOMP_RET_KILL_THREAD;
			break;
		case BPF_JMP:
			at += jump_distance(now, machine.a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(now->code) == BPF_A ? machine.a : now->k;
		default:
			if (BPF_MISCOP(now->code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
	return SECCOMP_RET_KILL_THREAD;
}

static enum seccomp_verdict verdict_of(uint32_t result)
{
	switch (result & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
		return VERDICT_ALLOWS;
	case SECCOMP_RET_ERRNO:
		/* With errno 0 the call would seem to succeed, which would mislead its caller. */
		return result & SECCOMP_RET_DATA ? VERDICT_FAILS : VERDICT_KILLS;
	case SECCOMP_RET_TRACE:
		return VERDICT_FAILS;
	default:
		return VERDICT_KILLS;
	}
}

enum seccomp_verdict seccomp_filters_run(const struct seccomp_filters *filters, uint64_t number,
					 const uint64_t arguments[6], uint64_t pc)
{
	struct machine machine = { .data = { (int)number, PLATFORM_AUDIT_ARCH, pc } };
	enum seccomp_verdict worst = VERDICT_ALLOWS;

	memcpy(machine.data.args, arguments, sizeof(machine.data.args));
	for (guint index = 0; index < filters->programs->len; index++) {
		enum seccomp_verdict verdict =
			verdict_of(run(g_ptr_array_index(filters->programs, index), machine));

		worst = MAX(worst, verdict);
	}
	return worst;
}
