/* The receipt file: https://c2sp.org/tlog-proof, with the entry as its extra data. */
#include <string.h>

#include "internal.h"

sequester_result sq_open_receipt(const sequester_trust *trust, sq_text file, sq_receipt *opened)
{
    if (!sq_trust_is_valid(trust)) {
        return SEQUESTER_BAD_PINS;
    }
    if (file.size > SEQUESTER_MAX_FILE_SIZE) {
        return SEQUESTER_TOO_LARGE;
    }
    sq_text extra, index, proof;
    if (!sq_line(&file, "c2sp.org/tlog-proof@v1\nextra ", &extra) ||
        !sq_base64(extra, opened->entry, sizeof opened->entry, &opened->entry_size) || opened->entry_size == 0 ||
        !sq_line(&file, "index ", &index) || !sq_decimal(index, &opened->index) || !sq_proof_lines(&file, &proof)) {
        return SEQUESTER_MALFORMED;
    }
    if (opened->entry_size > sizeof opened->entry) {
        return SEQUESTER_TOO_LARGE;
    }

    sequester_result result = sq_open_checkpoint(trust, file, &opened->checkpoint);
    if (result != SEQUESTER_OK) {
        return result;
    }
    const sq_text entry = {opened->entry, opened->entry_size};
    return sq_includes(&opened->checkpoint, opened->index, entry, proof) ? SEQUESTER_OK : SEQUESTER_BAD_PROOF;
}

static sequester_result verify(const sequester_trust *trust, sq_text file, sequester_receipt *receipt)
{
    sq_receipt opened;
    memset(&opened.checkpoint, 0, sizeof opened.checkpoint);
    sequester_result result = sq_open_receipt(trust, file, &opened);
    if (result != SEQUESTER_OK) {
        return result;
    }
    const sequester_log *log = &trust->logs[opened.checkpoint.log];
    if (log->status == SEQUESTER_LOG_RETIRED && opened.index >= log->retired_size) {
        return SEQUESTER_RETIRED_LOG;
    }
    if (!sq_parse_statement((sq_text){opened.entry, opened.entry_size}, &receipt->statement)) {
        return SEQUESTER_BAD_STATEMENT;
    }
    receipt->index = opened.index;
    receipt->checkpoint = opened.checkpoint;
    return sq_quorum_is_met(trust, opened.checkpoint.cosigners) ? SEQUESTER_OK : SEQUESTER_NO_QUORUM;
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
