/* What follows .data in every board's region "ram". */
.bss (NOLOAD) : ALIGN(4) {
    bss_start = .;
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(4);
    bss_end = .;
} > ram

.stack (NOLOAD) : ALIGN(16) {
    . += 16K;
    stack_top = .;
} > ram

.unprepared : { *(.tdata .tdata.* .tbss .tbss.* .init_array .init_array.*) } > ram
ASSERT(SIZEOF(.unprepared) == 0, "start.S prepares no thread-local data and runs no constructors")

/DISCARD/ : { *(.eh_frame) }
