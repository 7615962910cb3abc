#include "nonce.h"

#include <sodium.h>

#include "platform.h"

/* Of at least 4 bits each. The hash condenses them, and hides the generator's state. */
#define SAMPLES 64u

bool nonce_make(uint8_t nonce[SEQUESTER_NONCE_SIZE])
{
    uint32_t samples[SAMPLES] = {0};
    for (size_t i = 0; i < SAMPLES; i++) {
        if (!platform_noise(&samples[i]) || (i > 0 && samples[i] == samples[i - 1])) {
            return false;
        }
    }
    return crypto_hash_sha256(nonce, (const uint8_t *)samples, sizeof samples) == 0;
}
