/* The names and numbers by which Linux, ELF and the toolchain refer to x86-64. For user space. */
#pragma once

#include <elf.h>
#include <linux/audit.h>

/* e_machine and e_ident[EI_DATA] of the ELF files that run here. */
#define PLATFORM_ELF_MACHINE EM_X86_64
#define PLATFORM_ELF_DATA ELFDATA2LSB

/* The relocation that adds the load bias to its addend. */
#define PLATFORM_RELATIVE_RELOCATION R_X86_64_RELATIVE

/* seccomp_data.arch for a native system call. */
#define PLATFORM_AUDIT_ARCH AUDIT_ARCH_X86_64

/* The system's library directories, in search order: Debian's multiarch ones, then lib64. */
#define PLATFORM_LIBRARY_PATH                                                                      \
	"/usr/local/lib:/usr/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu:/usr/lib64:/lib64:"        \
	"/usr/lib:/lib"

/* A [vdso] mapping below this address is a 32-bit process's, and a different image from ours. */
#define PLATFORM_VDSO_MIN_ADDRESS (1ULL << 32)

/* How many integer arguments of a function or a system call are passed in registers. */
#define PLATFORM_REGISTER_ARGUMENTS 6

/* The most padding that compilers put between functions, which they align to 16 bytes. */
#define PLATFORM_FUNCTION_PADDING_MAX_BYTES 15

/*
 * The prefix of the kernel's entry stubs for interrupts and exceptions. In a kernel stack, the
 * frame outside such a stub holds the interrupted instruction, not a return address.
 */
#define PLATFORM_KERNEL_ENTRY_PREFIX "asm_"

/* Prefixes of the kernel's entry points for hardware interrupts, by the IDT or FRED. A list. */
#define PLATFORM_KERNEL_INTERRUPT_PREFIXES "asm_sysvec_", "asm_common_interrupt", "fred_extint"
#define PLATFORM_KERNEL_PAGE_FAULT_ENTRY "asm_exc_page_fault"

/* Part of the name of the kernel function that is on a task's stack during any system call. */
#define PLATFORM_KERNEL_SYSCALL_FUNCTION "do_syscall"
