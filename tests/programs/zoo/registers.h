/* Keeps values wherever a function call or a signal frame could destroy them, while it spins. */
#pragma once

#include <stdbool.h>

/*
 * Spins `turns` times without touching the flags, and returns whether the general registers, a
 * whole vector register, the carry and direction flags, and the memory below the stack pointer
 * survived.
 */
bool registers_survive(unsigned long turns);

__asm__(".text\n"
	".type registers_survive, @function\n"
	"registers_survive:\n"
	".cfi_startproc\n"
	".irp name, rbx, rbp, r12, r13, r14, r15\n"
	"	push %\\name\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	.cfi_rel_offset %\\name, 0\n"
	".endr\n"
	"	mov %rdi, %rcx\n"
	".set value, 1\n"
	".irp name, rax, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
	"	mov $value, %\\name\n"
	"	mov %\\name, -64 * value(%rsp)\n"
	"	.set value, value + 1\n"
	".endr\n"
	"	vcmptrueps %ymm0, %ymm0, %ymm0\n"
	"	std\n"
	"	stc\n"
	"1:	loop 1b\n"
	"	jnc 2f\n"
	"	vtestps %ymm0, %ymm0\n"
	"	jz 2f\n"
	".set value, 1\n"
	".irp name, rax, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
	"	cmp $value, %\\name\n"
	"	jne 2f\n"
	"	cmp %\\name, -64 * value(%rsp)\n"
	"	jne 2f\n"
	"	.set value, value + 1\n"
	".endr\n"
	"	vmovmskps %ymm0, %eax\n"
	"	cmp $0xff, %eax\n"
	"	jne 2f\n"
	"	pushf\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	pop %rax\n"
	"	.cfi_adjust_cfa_offset -8\n"
	"	shr $10, %eax\n"
	"	and $1, %eax\n"
	"	jmp 3f\n"
	"2:	xor %eax, %eax\n"
	"3:	cld\n"
	"	vzeroupper\n"
	".irp name, r15, r14, r13, r12, rbp, rbx\n"
	"	pop %\\name\n"
	"	.cfi_adjust_cfa_offset -8\n"
	"	.cfi_restore %\\name\n"
	".endr\n"
	"	ret\n"
	".cfi_endproc\n"
	".size registers_survive, . - registers_survive\n");
