/* Spends its time in a BPF program of its own, which is attached to nothing. */
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
	static const struct bpf_insn count_to_2000[] = {
		{ .code = BPF_ALU64 | BPF_MOV },
		{ .code = BPF_ALU64 | BPF_ADD, .imm = 1 },
		{ .code = BPF_JMP | BPF_JLT, .off = -2, .imm = 2000 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static char packet[64];
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = 4,
				       .prog_name = "counting" };
	static union bpf_attr run = { .test = { .data_size_in = sizeof(packet), .repeat = 10000 } };

	load.insns = (uintptr_t)count_to_2000;
	load.license = (uintptr_t) "MIT";
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (uintptr_t)packet;
	/* A program is named only if it is still loaded when its stacks are read, within a second.
	 */
	while (clock() < 3 * CLOCKS_PER_SEC / 2)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) != 0)
			return 1;
	return 0;
}
