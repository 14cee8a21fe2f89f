/*
 * Single-steps real code, and at every instruction unwinds it with the rules from the real files.
 */
#include "unit.h"

#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file/mapping.h"
#include "elf/code.h"
#include "walk/port.h"

#define FRAME static __attribute__((noinline, no_sanitize("address", "undefined")))
#define MODULES_MAX 64

static struct module {
	u64 start, end, bias;
	struct binary *binary;
	struct code *code;
} modules[MODULES_MAX];
static size_t module_count;
static pid_t child;
static unsigned int kinds_met;
static volatile size_t variable_size = 100;

bool walk_read(struct walk *walk, void *to, u32 size, u64 address)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	return syscall(SYS_process_vm_readv, child, &local, 1, &remote, 1, 0) == (long)size;
}

int walk_find_row(struct walk *walk, u64 address)
{
	for (const struct module *module = modules; module < modules + module_count; module++) {
		if (module->start <= address && address < module->end) {
			address -= walk->row_bias = module->bias;
			walk->row = *chunk_row(code_chunk(module->code, address), address);
			kinds_met |= 1U << walk->row.kind;
			return ROW_FOUND;
		}
	}
	return ROW_NOT_MAPPED;
}

static void add_module(const struct mapping *mapping, void *unused)
{
	int fd = mapping_open(child, mapping);
	struct binary *binary =
		g_str_equal(mapping->path, "[vdso]") ? binary_open_vdso() : binary_open(fd);
	u64 address;

	if (fd >= 0)
		close(fd);
	if (!binary)
		return;
	assert_true(binary_code_address(binary, mapping->offset, 1 + PAGE_BYTES, &address));
	assert_true(module_count < MODULES_MAX);
	modules[module_count++] =
		(struct module){ mapping->start, mapping->end, mapping->start - address, binary,
				 code_new(binary, NULL, NULL) };
}

FRAME void keep(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

FRAME void realigned(int unused)
{
	char aligned[64] __attribute__((aligned(128)));
	struct timespec now;

	keep(aligned);
	keep(alloca(variable_size));
	clock_gettime(CLOCK_MONOTONIC, &now);
	keep(aligned);
}

FRAME void work(void)
{
	realigned(0);
	/* First calls, so they go through the PLT and the dynamic loader. */
	keep(l64a(a64l("step")));
	kill(getpid(), SIGUSR1);
	keep(NULL);
}

FRAME void run_child(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = realigned }, NULL);
	ptrace(PTRACE_TRACEME, 0, NULL, NULL);
	raise(SIGSTOP);
	work();
	for (;;)
		raise(SIGUSR2);
}

static void walk_child(struct walk *walk)
{
	struct user_regs_struct r;

	assert_int_equal(ptrace(PTRACE_GETREGS, child, NULL, &r), 0);
	walk->sample.native_count = 0;
	walk->sample.cursor = (struct cursor){
		.pc = r.rip,
		.registers = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
			       r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 },
		.known = CPU_ALL_REGISTERS,
	};
	walk_native(walk);
}

/* The frame `depth` from the root. */
static const struct native_frame *from_root(const struct walk *walk, size_t depth)
{
	return (const struct native_frame *)walk->sample.words + walk->sample.native_count - 1 -
	       depth;
}

static void every_instruction_unwinds_to_the_same_root(void **state)
{
	g_autofree struct walk *walk = g_new0(struct walk, 1);
	g_autofree struct walk *first = g_new0(struct walk, 1);
	unsigned int steps = 0;
	int status;

	child = fork();
	if (!child)
		run_child();
	waitpid(child, &status, 0);
	assert_true(mapping_list(child, add_module, NULL));
	walk_child(first);
	for (; WSTOPSIG(status) != SIGUSR2; steps++) {
		walk_child(walk);
		assert_int_equal(walk->sample.native_end, WALK_WHOLE);
		/* From _start to this test, six frames at the least, nothing moves. */
		for (size_t depth = 0; depth < 6; depth++)
			assert_memory_equal(from_root(walk, depth), from_root(first, depth),
					    sizeof(struct native_frame));
		ptrace(PTRACE_SINGLESTEP, child, NULL, WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0);
		waitpid(child, &status, 0);
		assert_true(WIFSTOPPED(status));
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_true(steps > 1000);
	assert_int_equal(kinds_met, 1 << ROW_ROOT | 1 << ROW_OFFSET | 1 << ROW_DEREFERENCE |
					    1 << ROW_PLT | 1 << ROW_SIGNAL);
	while (module_count--) {
		code_free(modules[module_count].code);
		binary_free(modules[module_count].binary);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_unwinds_to_the_same_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
