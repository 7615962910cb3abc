/* A program that runs in flash, which it sees twice: as "code" and, at the same
 * offsets, as "constants". Load addresses are offsets in flash. */
ENTRY(_start)

SECTIONS {
    .text : AT(0) {
        LONG(0xaedb041d)
        LONG(0xaedb041d)
        KEEP(*(.entry))
        *(.halt .text .text.*)
        . = ALIGN(16);
    } > code

    .rodata ORIGIN(constants) + SIZEOF(.text) : AT(SIZEOF(.text)) {
        *(.rodata .rodata.* .srodata .srodata.*)
        . = ALIGN(16);
    } > constants

    .data : AT(SIZEOF(.text) + SIZEOF(.rodata)) {
        data_start = .;
        *(.data .data.* .sdata .sdata.*)
        . = ALIGN(4);
        data_end = .;
    } > ram
    data_source = ORIGIN(constants) + LOADADDR(.data);

    INCLUDE memory.ld
}
