/*
 * The code that a tracee runs for a remote call. It is copied into the target, and is only data in
 * transect itself.
 *
 * The tracer starts the thread at an entry point, with the registers that it expects, and stops it
 * after a system call. If the tracer dies, the thread runs on from there: every path releases what
 * it acquired, restores all state, and jumps to where the thread was interrupted. The thread's own
 * stack is never written.
 */
#include <sys/syscall.h>

#include "inject/remote_call/stub_layout.h"

#define EINTR 4
#define SIG_SETMASK 2
#define SAVED(name) .Ldata + 8 * STUB_WORD_##name(%rip)
#define FRAME(name) 8 * STUB_FRAME_##name(%rsp)
#define ENTRY(name) .globl name; name:

	.section .rodata
	.balign 8
ENTRY(stub_start)
.Ldata:
	.zero 8 * STUB_DATA_WORDS

/* The registers hold an mmap() of the stack. Nothing may change the flags until they are saved. */
ENTRY(stub_map)
	syscall
ENTRY(stub_mapped)
	mov %rax, %rbx
	jmp .Lunmap

/*
 * For the next two entries, rsp points to a struct stub_frame on that stack, and:
 *   rbx   the stack's lowest address
 *   r12   the mask for xrstor, or 0 on a processor without it
 *   r13   a descriptor to close, or -1
 *   r14   the address of errno
 *   r15d  the value of errno
 */

/* The registers hold a system call that returns a descriptor. */
ENTRY(stub_open)
	syscall
	mov %rax, %r13
	jmp .Lpause

/* Calls the frame's function, if each of the frame's mutexes can be locked without waiting. */
ENTRY(stub_call)
	mov FRAME(LOCKS), %rbp
1:	cmp FRAME(LOCKS_END), %rbp
	je 2f
	mov %rbp, %rdi
	call *FRAME(TRY_LOCK)
	test %eax, %eax
	jnz 3f
	add $STUB_MUTEX_BYTES, %rbp
	jmp 1b
2:	mov FRAME(FIRST), %rdi
	mov FRAME(SECOND), %rsi
	call *FRAME(FUNCTION)
	mov %rax, FRAME(RESULT)
	andq $0, FRAME(FUNCTION)
3:	cmp FRAME(LOCKS), %rbp
	je .Lpause
	sub $STUB_MUTEX_BYTES, %rbp
	mov %rbp, %rdi
	call *FRAME(UNLOCK)
	jmp 3b

.Lpause:
	mov $SYS_getpid, %eax
	syscall
ENTRY(stub_paused)
	mov %r13, %rdi
	mov $SYS_close, %eax
	syscall
	mov %r15d, (%r14)
	mov FRAME(DLERROR_ADDRESS), %rax
	mov FRAME(DLERROR_STATE), %rdx
	mov %rdx, (%rax)
	fxrstor64 STUB_VECTORS_OFFSET(%rbx)
	mov %r12, %rax
	mov %r12, %rdx
	shr $32, %rdx
	test %rax, %rax
	jz 1f
	xrstor64 STUB_VECTORS_OFFSET(%rbx)
1:	pop %rbp
	pop %r12
	pop %r13
	pop %r14
	pop %r15
	popfq
	mov SAVED(RSP), %rsp
.Lunmap:
	mov %rbx, %rdi
	mov $STUB_STACK_BYTES, %esi
	mov $SYS_munmap, %eax
	syscall
ENTRY(stub_unmapped)
	/* ppoll() unblocks the pending signals, and fails with EINTR if a handler ran. */
	mov SAVED(RAX), %rbx
	mov SAVED(ENDS_BY_HANDLER), %rcx
	jrcxz 1f
	xor %edi, %edi
	xor %esi, %esi
	lea SAVED(ZERO_TIMEOUT), %rdx
	lea SAVED(MASK), %r10
	mov $8, %r8d
	mov $SYS_ppoll, %eax
	syscall
	cmp $-EINTR, %eax
	jne 1f
	/* After a handler has run, restart_syscall() just fails with EINTR. */
	mov $SYS_restart_syscall, %ebx
1:	mov $SIG_SETMASK, %edi
	lea SAVED(MASK), %rsi
	mov $0, %edx
	mov $8, %r10d
	mov $SYS_rt_sigprocmask, %eax
	syscall
	mov %rbx, %rax
.Lresume:
	mov SAVED(RBX), %rbx
	mov SAVED(RCX), %rcx
	mov SAVED(RDX), %rdx
	mov SAVED(RSI), %rsi
	mov SAVED(RDI), %rdi
	mov SAVED(R8), %r8
	mov SAVED(R9), %r9
	mov SAVED(R10), %r10
	mov SAVED(R11), %r11
	jmp *SAVED(RIP)

/* The registers hold the rest of an interrupted write. Returns the total count of both parts. */
ENTRY(stub_write)
	syscall
ENTRY(stub_written)
	test %rax, %rax
	jns 1f
	xor %eax, %eax
1:	add %rsi, %rax
	sub SAVED(RSI), %rax
	jmp .Lresume

	.balign 8
ENTRY(stub_end)

	.section .note.GNU-stack, "", @progbits
