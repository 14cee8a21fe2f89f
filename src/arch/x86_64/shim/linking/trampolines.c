#include "shim/linking/trampolines.h"

#define TRAMPOLINE_BYTES 10
#define TEXT(value) #value
#define VALUE_AS_TEXT(value) TEXT(value)

ABI_SIZE(struct trampoline_call, 64);

extern const char trampolines[] __attribute__((visibility("hidden")));

/* clang-format off */
__asm__(".pushsection .text\n"
	".globl trampolines, trampoline_forward\n"
	".hidden trampolines, trampoline_forward\n"
	".type trampolines, @function\n"
	"trampolines:\n"
	".cfi_startproc\n"
	".set .Lnumber, 0\n"
	".rept " VALUE_AS_TEXT(TRAMPOLINE_COUNT) "\n"
	"	mov $.Lnumber, %eax\n"
	"	.byte 0xe9\n" /* jmp, always in its long form */
	"	.long .Lsave - . - 4\n"
	"	.set .Lnumber, .Lnumber + 1\n"
	".endr\n"
	".Lsave:\n"
	"	sub $72, %rsp\n"
	".cfi_adjust_cfa_offset 72\n"
	"	mov %rdi, (%rsp)\n"
	"	mov %rsi, 8(%rsp)\n"
	"	mov %rdx, 16(%rsp)\n"
	"	mov %rcx, 24(%rsp)\n"
	"	mov %r8, 32(%rsp)\n"
	"	mov %r9, 40(%rsp)\n"
	"	mov %r11, 48(%rsp)\n"
	"	mov %rsp, %rdi\n"
	"	mov %eax, %esi\n"
	"	call trampoline_on_call\n"
	"	add $72, %rsp\n"
	".cfi_adjust_cfa_offset -72\n"
	"	ret\n"
	".cfi_endproc\n"
	".size trampolines, . - trampolines\n"

	".type trampoline_forward, @function\n"
	"trampoline_forward:\n"
	".cfi_startproc\n"
	"	mov 56(%rdi), %r10\n"
	"	mov 48(%rdi), %r11\n"
	"	mov 40(%rdi), %r9\n"
	"	mov 32(%rdi), %r8\n"
	"	mov 24(%rdi), %rcx\n"
	"	mov 16(%rdi), %rdx\n"
	"	mov 8(%rdi), %rsi\n"
	"	mov (%rdi), %rdi\n"
	"	xor %eax, %eax\n" /* a variadic function gets no vector arguments */
	"	jmp *%r10\n"
	".cfi_endproc\n"
	".size trampoline_forward, . - trampoline_forward\n"
	".popsection");
/* clang-format on */

void *trampoline_address(u32 number)
{
	return (void *)(trampolines + (size_t)number * TRAMPOLINE_BYTES);
}

u32 trampoline_number(const void *address)
{
	u64 number = ((u64)address - (u64)trampolines) / TRAMPOLINE_BYTES;

	return number < TRAMPOLINE_COUNT ? number : TRAMPOLINE_COUNT;
}
