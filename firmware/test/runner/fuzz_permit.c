/* libFuzzer on the permit alone, which in a receipt lies behind a hash. Whatever
 * parses must be the one spelling of what was read. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "../../src/internal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sq_permit p;
    if (!sq_parse_permit((sq_text){data, size}, &p)) {
        return 0;
    }
    char key[65], request[65], nonce[65], text[SQ_MAX_STATEMENT_SIZE];
    int length = snprintf(text, sizeof text,
                          "sequester/permit/v1\nkey %s\nrequest %s\nnonce %s\nallowed %s\nreason %s\n"
                          "expires %" PRIu64 "\ntime %" PRIu64 "\n",
                          sodium_bin2hex(key, sizeof key, p.key, sizeof p.key),
                          sodium_bin2hex(request, sizeof request, p.request, sizeof p.request),
                          sodium_bin2hex(nonce, sizeof nonce, p.nonce, sizeof p.nonce), p.allowed ? "yes" : "no",
                          p.terms.reason, p.terms.expires, p.terms.time);
    if ((size_t)length != size || memcmp(text, data, size) != 0) {
        abort();
    }
    return 0;
}
