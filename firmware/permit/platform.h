/* What the permit program needs from a board, besides board.h. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include <stdbool.h>
#include <stdint.h>

void platform_init(void);

/* Reads the true random number generator. A sample must hold at least 4 bits of
 * entropy. Returns false if the generator reports a fault. */
bool platform_noise(uint32_t *sample);

/* Never goes back, and never stops while the program runs. */
uint64_t platform_milliseconds(void);

#endif
