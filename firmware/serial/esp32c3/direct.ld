/* Direct boot: the ROM finds the magic word twice at the start of flash, maps
 * flash for instructions and again for data, and jumps to the ninth byte. */
MEMORY {
    code      (rx) : ORIGIN = 0x42000000, LENGTH = 4M
    constants (r)  : ORIGIN = 0x3c000000, LENGTH = 4M
    ram       (rw) : ORIGIN = 0x3fc80000, LENGTH = 256K
}

INCLUDE in-place.ld
