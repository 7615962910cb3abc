/* Start-up for any RV32 board. The symbols come from memory.ld. The global
 * pointer is never set, as no linker script here lets code use it. */

	.section .entry, "ax"
	.globl _start
_start:
	csrci	mstatus, 8		/* interrupts off: everything is polled */
	la	t0, halt + 1		/* vectored, the only mode of the ESP32-C3 */
	csrw	mtvec, t0
	la	sp, stack_top

	la	t0, data_start
	la	t1, data_end
	la	t2, data_source
1:	bgeu	t0, t1, 2f
	lw	t3, 0(t2)
	sw	t3, 0(t0)
	addi	t0, t0, 4
	addi	t2, t2, 4
	j	1b

2:	la	t0, bss_start
	la	t1, bss_end
3:	bgeu	t0, t1, 4f
	sw	zero, 0(t0)
	addi	t0, t0, 4
	j	3b

4:	call	main
	j	halt

/* An exception stops the program, which then accepts nothing. */
	.section .halt, "ax"
	.balign	256
halt:
	j	halt
