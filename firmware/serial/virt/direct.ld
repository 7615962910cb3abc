/* The ESP32-C3's direct boot, imitated on QEMU's virt board: the image is to be
 * loaded at both of the first two addresses, and entered at its ninth byte. */
MEMORY {
    code      (rx) : ORIGIN = 0x80000000, LENGTH = 4M
    constants (r)  : ORIGIN = 0x80400000, LENGTH = 4M
    ram       (rw) : ORIGIN = 0x80800000, LENGTH = 256K
}

INCLUDE in-place.ld
