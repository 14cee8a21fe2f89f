#include "backend/ptrace/set_id.h"

#include <elf.h>
#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "abi/registers.h"

#define OWN_PROGRAM "/proc/self/exe"

static bool raises_privileges(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
	struct stat status;

	return geteuid() && stat(path, &status) == 0 &&
	       (status.st_mode & (S_ISUID | S_ISGID) ||
		getxattr(path, "security.capability", NULL, 0) > 0);
}

static u64 peek(pid_t pid, u64 address)
{
	errno = 0;

	long word = ptrace(PTRACE_PEEKDATA, pid, address, NULL);

	return errno ? 0 : word;
}

static u64 auxiliary_value(pid_t pid, u64 type)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", pid), *text = NULL;
	size_t size = 0;

	g_file_get_contents(path, &text, &size, NULL);
	for (const Elf64_auxv_t *entry = (const void *)text; size >= sizeof(*entry);
	     size -= sizeof(*entry), entry++)
		if (entry->a_type == type)
			return entry->a_un.a_val;
	return 0;
}

/* Finds a `syscall` instruction in the tracee's vDSO, which is the same image as ours. */
static u64 find_system_call(pid_t pid)
{
	const Elf64_Ehdr *own = (const void *)getauxval(AT_SYSINFO_EHDR);
	const char *found = own ? memmem(own, own->e_shoff, "\x0f\x05", 2) : NULL;
	u64 theirs = auxiliary_value(pid, AT_SYSINFO_EHDR);

	return found && theirs ? theirs + (found - (const char *)own) : 0;
}

/* Returns `address` if the string there is a path to the tracee's executable, and otherwise 0. */
static u64 if_own_program(pid_t pid, u64 address)
{
	u64 words[PATH_MAX / sizeof(u64) + 1] = { 0 };
	const char *name = (const char *)words;

	for (size_t index = 0;
	     index < PATH_MAX / sizeof(u64) && strlen(name) == index * sizeof(u64); index++)
		words[index] = peek(pid, address + index * sizeof(u64));

	g_autofree char *own = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *path =
		g_strdup_printf("/proc/%d/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
	struct stat one, other;

	return stat(own, &one) == 0 && stat(path, &other) == 0 && one.st_dev == other.st_dev &&
			       one.st_ino == other.st_ino
		       ? address
		       : 0;
}

/*
 * The address of a path to the tracee's executable, or 0. AT_EXECFN may instead name a script,
 * whose interpreter is now argv[0], or a descriptor. The last resort is to write "/proc/self/exe"
 * below the stack pointer.
 */
static u64 find_path(pid_t pid, u64 stack)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/root" OWN_PROGRAM, pid);
	u64 path = if_own_program(pid, auxiliary_value(pid, AT_EXECFN))
			   ?: if_own_program(pid, peek(pid, stack + sizeof(u64)));
	u64 words[2] = { 0 }, place = stack - sizeof(words);

	if (path || access(link, F_OK) < 0)
		return path;
	memcpy(words, OWN_PROGRAM, sizeof(OWN_PROGRAM));
	return ptrace(PTRACE_POKEDATA, pid, place, words[0]) == 0 &&
			       ptrace(PTRACE_POKEDATA, pid, place + sizeof(u64), words[1]) == 0
		       ? place
		       : 0;
}

bool set_id_may_be_missed(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);

	return raises_privileges(pid) || (access(path, F_OK) < 0 && errno == EACCES);
}

bool set_id_repeat_exec(pid_t pid)
{
	struct user_regs_struct registers;

	if (!raises_privileges(pid) || ptrace(PTRACE_GETREGS, pid, NULL, &registers) < 0 ||
	    registers.cs != CPU_USER_64_BIT_CS)
		return false;

	/* After an exec, the stack pointer points to argc, followed by argv and envp. */
	u64 count = peek(pid, registers.rsp);

	registers.rip = find_system_call(pid);
	registers.rdi = find_path(pid, registers.rsp);
	registers.rsi = registers.rsp + sizeof(u64);
	registers.rdx = registers.rsi + (count + 1) * sizeof(u64);
	registers.rax = SYS_execve;
	return count && registers.rip && registers.rdi &&
	       ptrace(PTRACE_SETREGS, pid, NULL, &registers) == 0;
}
