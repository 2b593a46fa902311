/* SPDX-License-Identifier: Apache-2.0 */
/* The entries of gate.h. Each passes its arguments on untouched, whatever their number. */
#include "gate.h"

#include <cet.h>

	.text
	.balign	GATE_BYTES
	.globl	gate_entries
	.hidden	gate_entries
	.type	gate_entries, @function
gate_entries:
	.cfi_startproc
	.set	.Lindex, 0
	.rept	GATE_COUNT
	_CET_ENDBR
	lea	gate_targets + 8 * .Lindex(%rip), %r11
	jmp	.Lgate
	.balign	GATE_BYTES
	.set	.Lindex, .Lindex + 1
	.endr

.Lgate:
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	/* From the stack pointer up: six register words, room for the stack words, the target. */
	push	(%r11)
	sub	$8 * (GATE_STACK_WORDS + 1), %rsp
	.irp	register, r9, r8, rcx, rdx, rsi, rdi
	push	%\register
	.endr
	call	gate_is_shut
	test	%al, %al
	jnz	.Lforward

	.irp	register, rdi, rsi, rdx, rcx, r8, r9
	pop	%\register
	.endr
	mov	-8(%rbp), %r11
	.cfi_remember_state
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	jmp	*%r11

.Lforward:
	.cfi_restore_state
	lea	16(%rbp), %rsi
	lea	8 * 6(%rsp), %rdi
	mov	$(GATE_STACK_WORDS), %ecx
	rep movsq
	mov	-8(%rbp), %rdi
	mov	%rsp, %rsi
	mov	$6 + GATE_STACK_WORDS, %edx
	call	gate_call
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	gate_entries, . - gate_entries

	.section .note.GNU-stack, "", @progbits
