/* libFuzzer on the statement alone, which in a receipt lies behind a hash. */
#include <stdlib.h>

#include "../../src/internal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sequester_statement s = {0};
    if (sq_parse_statement((sq_text){data, size}, &s) && s.has_artifact &&
        !(s.authorizes && (s.verdict == SEQUESTER_VERDICT_APPROVE || s.basis == SEQUESTER_BASIS_OWNER))) {
        abort();
    }
    return 0;
}
