#ifndef NONCE_H
#define NONCE_H

#include "sequester_permit.h"

/* Returns false if the board's generator fails, or is stuck. There is no fallback:
 * a counter or a time would repeat after a reset. */
bool nonce_make(uint8_t nonce[SEQUESTER_NONCE_SIZE]);

#endif
