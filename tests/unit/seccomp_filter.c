/* seccomp_filters_run() gives random filters the same verdict as the kernel does. */
#include "inject/remote_call/seccomp_filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

#define PROGRAMS 400
#define STEPS 12

static GRand *generator;

static uint32_t pick(const uint32_t *choices, size_t count)
{
	return choices[g_rand_int_range(generator, 0, (int)count)];
}

#define PICK(...) pick((const uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ }) / 4)

static void add(GArray *program, uint16_t code, uint32_t k, uint8_t if_true, uint8_t if_false)
{
	g_array_append_vals(program, &(struct sock_filter){ code, if_true, if_false, k }, 1);
}

static void add_random_step(GArray *program)
{
	uint32_t small = g_rand_int_range(generator, 1, 32), source = PICK(BPF_K, BPF_X);

	switch (g_rand_int_range(generator, 0, 8)) {
	case 0:
		add(program, BPF_LD | BPF_W | BPF_ABS, PICK(0, 4, 16, 20, 24, 56, 60), 0, 0);
		break;
	case 1:
		add(program, PICK(BPF_LD, BPF_LDX) | PICK(BPF_IMM, BPF_LEN, BPF_MEM), 3, 0, 0);
		break;
	case 2:
		add(program,
		    PICK(BPF_ST, BPF_STX, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA,
			 BPF_ALU | BPF_NEG),
		    3, 0, 0);
		break;
	case 3:
		add(program, BPF_JMP | PICK(BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET) | source, small,
		    PICK(0, 1), PICK(0, 1));
		break;
	case 4:
		add(program, BPF_JMP | BPF_JA, PICK(0, 1), 0, 0);
		break;
	default:
		add(program,
		    BPF_ALU | source |
			    PICK(BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_AND, BPF_OR, BPF_XOR,
				 BPF_LSH, BPF_RSH),
		    small, 0, 0);
	}
}

/* A filter that allows everything but getppid(), for which its verdict is random. */
static GArray *random_program(void)
{
	GArray *program = g_array_new(false, false, sizeof(struct sock_filter));

	add(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	add(program, BPF_ST, 3, 0, 0);
	add(program, BPF_MISC | BPF_TAX, 0, 0, 0);
	add(program, BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0);
	add(program, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
	for (int step = 0; step < STEPS; step++)
		add_random_step(program);
	add(program, BPF_JMP | BPF_JSET | BPF_K, 1 << g_rand_int_range(generator, 0, 4), 0, 1);
	add(program, BPF_RET | BPF_K, PICK(SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO | EPERM), 0, 0);
	add(program, BPF_LD | BPF_IMM,
	    PICK(SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP, SECCOMP_RET_TRACE, SECCOMP_RET_KILL_PROCESS),
	    0, 0);
	add(program, BPF_RET | BPF_A, 0, 0, 0);
	return program;
}

static enum seccomp_verdict ask_kernel(const GPtrArray *programs, const uint64_t given[6])
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		signal(SIGSYS, SIG_DFL);
		for (guint index = 0; index < programs->len; index++) {
			const GArray *program = programs->pdata[index];

			if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
				  &(struct sock_fprog){ program->len, (void *)program->data }) < 0)
				_exit(100);
		}
		_exit(syscall(SYS_getppid, given[0], given[1], given[2], given[3], given[4],
			      given[5]) < 0
			      ? VERDICT_FAILS
			      : VERDICT_ALLOWS);
	}
	waitpid(child, &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : VERDICT_KILLS;
}

static void verdicts_are_the_kernels(void **state)
{
	unsigned int seen = 0;

	generator = g_rand_new_with_seed(1);
	for (int count = 0; count < PROGRAMS; count++) {
		g_autoptr(GPtrArray) programs =
			g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
		uint64_t given[6];

		for (size_t index = 0; index < G_N_ELEMENTS(given); index++)
			given[index] =
				(uint64_t)g_rand_int(generator) << 32 | PICK(0, 5, 0xfffffff7);
		for (int index = 0; index <= count % 2; index++)
			g_ptr_array_add(programs, random_program());

		enum seccomp_verdict verdict = seccomp_filters_run(
			&(struct seccomp_filters){ programs }, SYS_getppid, given, 0);

		assert_int_equal(verdict, ask_kernel(programs, given));
		seen |= 1U << verdict;
	}
	assert_int_equal(seen, 7);
	g_rand_free(generator);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(verdicts_are_the_kernels) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
