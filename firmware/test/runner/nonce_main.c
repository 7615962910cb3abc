/* The permit program's nonces, from a generator that gives the words on standard
 * input and then fails. Writes each nonce, until one cannot be made. */
#include <stdio.h>

#include "../../permit/nonce.h"
#include "../../permit/platform.h"

bool platform_noise(uint32_t *sample)
{
    return fread(sample, sizeof *sample, 1, stdin) == 1;
}

int main(void)
{
    uint8_t nonce[SEQUESTER_NONCE_SIZE];
    while (nonce_make(nonce) && fwrite(nonce, sizeof nonce, 1, stdout) == 1) {
    }
    return 0;
}
