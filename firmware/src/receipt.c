/* The receipt file: https://c2sp.org/tlog-proof, with the statement as its extra data. */
#include <string.h>

#include "internal.h"

static sequester_result verify(const sequester_trust *trust, sq_text rest, sequester_receipt *receipt)
{
    if (!sq_trust_is_valid(trust)) {
        return SEQUESTER_BAD_PINS;
    }
    if (rest.size > SEQUESTER_MAX_FILE_SIZE) {
        return SEQUESTER_TOO_LARGE;
    }
    uint8_t decoded[SQ_MAX_STATEMENT_SIZE];
    sq_text statement = {decoded, 0}, extra, index, proof;
    if (!sq_line(&rest, "c2sp.org/tlog-proof@v1\nextra ", &extra) ||
        !sq_base64(extra, decoded, sizeof decoded, &statement.size) || statement.size == 0 ||
        !sq_line(&rest, "index ", &index) || !sq_decimal(index, &receipt->index) || !sq_proof_lines(&rest, &proof)) {
        return SEQUESTER_MALFORMED;
    }
    if (statement.size > sizeof decoded) {
        return SEQUESTER_TOO_LARGE;
    }

    sequester_result result = sq_open_checkpoint(trust, rest, &receipt->checkpoint);
    if (result != SEQUESTER_OK) {
        return result;
    }
    if (!sq_includes(&receipt->checkpoint, receipt->index, statement, proof)) {
        return SEQUESTER_BAD_PROOF;
    }
    const sequester_log *log = &trust->logs[receipt->checkpoint.log];
    if (log->status == SEQUESTER_LOG_RETIRED && receipt->index >= log->retired_size) {
        return SEQUESTER_RETIRED_LOG;
    }
    if (!sq_parse_statement(statement, &receipt->statement)) {
        return SEQUESTER_BAD_STATEMENT;
    }
    return sq_quorum_is_met(trust, receipt->checkpoint.cosigners) ? SEQUESTER_OK : SEQUESTER_NO_QUORUM;
}

sequester_result sequester_verify(const sequester_trust *trust, const uint8_t *file, size_t size,
                                  sequester_receipt *receipt)
{
    if (receipt == NULL) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    memset(receipt, 0, sizeof *receipt);
    if (trust == NULL || file == NULL) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    sequester_result result = verify(trust, (sq_text){file, size}, receipt);
    if (result != SEQUESTER_OK) {
        memset(receipt, 0, sizeof *receipt);
    }
    return result;
}
