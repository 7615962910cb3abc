/* QEMU's virt board. Its seed register gives bits from the host's generator, and
 * its machine timer follows the host's time. */
#include "platform.h"

#define MTIME_LOW (*(volatile uint32_t *)0x0200bff8)
#define MTIME_HIGH (*(volatile uint32_t *)0x0200bffc)
#define TICKS_PER_MILLISECOND 10000u

#define SEED_HAS_16_BITS 2u /* in its top two bits */

void platform_init(void)
{
}

/* On a processor without Zkr this traps, and the program halts. */
bool platform_noise(uint32_t *sample)
{
    for (int half = 0; half < 2; half++) {
        uint32_t seed;
        __asm__ volatile("csrrw %0, 0x015, zero" : "=r"(seed));
        if (seed >> 30 != SEED_HAS_16_BITS) {
            return false;
        }
        *sample = *sample << 16 | (seed & 0xffff);
    }
    return true;
}

uint64_t platform_milliseconds(void)
{
    uint32_t high, low;
    do {
        high = MTIME_HIGH;
        low = MTIME_LOW;
    } while (high != MTIME_HIGH);
    return ((uint64_t)high << 32 | low) / TICKS_PER_MILLISECOND;
}
