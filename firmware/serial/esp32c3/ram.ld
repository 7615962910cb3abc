/* An ordinary ESP image, which the ROM copies into RAM. The two regions are one
 * SRAM seen through two buses, 0x700000 apart. They end below the ROM's download
 * buffers at 0x3fccae00. */
MEMORY {
    code (rx) : ORIGIN = 0x40380000, LENGTH = 64K
    ram  (rw) : ORIGIN = 0x3fc90000, LENGTH = 192K
}

ENTRY(_start)

SECTIONS {
    .text : {
        KEEP(*(.entry))
        *(.halt .text .text.*)
        . = ALIGN(4);
    } > code

    .data : ALIGN(4) {
        *(.rodata .rodata.* .srodata .srodata.*)
        . = ALIGN(4);
        data_start = .;
        *(.data .data.* .sdata .sdata.*)
        . = ALIGN(4);
        data_end = .;
    } > ram
    data_source = data_start;

    INCLUDE memory.ld
}
