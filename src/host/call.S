/* SPDX-License-Identifier: Apache-2.0 */
/*
 * void *call_words(void *function, void *const *words, size_t count)
 *
 * A System V call with any number of integer-class arguments, which C cannot express.
 */
#include <cet.h>

	.text
	.p2align 4
	.globl	call_words
	.hidden	call_words
	.type	call_words, @function
call_words:
	.cfi_startproc
	_CET_ENDBR
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov	%rdi, %r11
	mov	%rsi, %r10
	mov	%rdx, %rax
	cmp	$6, %rax
	jbe	.Lregisters

	/* The seventh word and up go on the stack, which must end 16-byte aligned. */
	test	$1, %al
	jz	.Lpush
	push	$0
.Lpush:
	push	-8(%r10, %rax, 8)
	dec	%rax
	cmp	$6, %rax
	ja	.Lpush

.Lregisters:
	.set	.Lindex, 0
	.irp	register, rdi, rsi, rdx, rcx, r8, r9
	cmp	$(.Lindex), %eax
	je	.Lcall
	mov	8 * .Lindex(%r10), %\register
	.set	.Lindex, .Lindex + 1
	.endr
.Lcall:
	call	*%r11
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	call_words, . - call_words

	.section .note.GNU-stack, "", @progbits
