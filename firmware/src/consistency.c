/* The consistency file: a type line, then an add-checkpoint body of https://c2sp.org/tlog-witness. */
#include <string.h>

#include "internal.h"

sequester_result sq_open_consistency(const sequester_trust *trust, sq_text file, sq_consistency *opened)
{
    if (file.size > SEQUESTER_MAX_FILE_SIZE) {
        return SEQUESTER_TOO_LARGE;
    }
    sq_text old_size;
    if (!sq_line(&file, "sequester/consistency/v1\nold ", &old_size) || !sq_decimal(old_size, &opened->old_size) ||
        !sq_proof_lines(&file, &opened->proof)) {
        return SEQUESTER_MALFORMED;
    }
    sequester_result result = sq_open_checkpoint(trust, file, &opened->checkpoint);
    if (result != SEQUESTER_OK) {
        return result;
    }
    return sq_quorum_is_met(trust, opened->checkpoint.cosigners) ? SEQUESTER_OK : SEQUESTER_NO_QUORUM;
}

sequester_result sq_compare_checkpoints(const sequester_checkpoint *seen, const sequester_checkpoint *old)
{
    if (seen->log != old->log) {
        return seen->log < old->log ? SEQUESTER_STALE : SEQUESTER_NEEDS_CONSISTENCY;
    }
    if (seen->size != old->size) {
        return seen->size < old->size ? SEQUESTER_STALE : SEQUESTER_NEEDS_CONSISTENCY;
    }
    return sq_same_hash(seen->root, old->root) ? SEQUESTER_OK : SEQUESTER_FORK;
}

sequester_result sq_check_consistency(const sq_consistency *opened, const sequester_checkpoint *old)
{
    const sequester_checkpoint *next = &opened->checkpoint;
    sequester_checkpoint empty = {.log = next->log};
    if (old == NULL) {
        if (!sq_sha256(NULL, 0, empty.root)) {
            return SEQUESTER_BAD_PROOF;
        }
        old = &empty;
    }
    sequester_result relation = sq_compare_checkpoints(next, old);
    if (relation == SEQUESTER_STALE || relation == SEQUESTER_FORK) {
        return relation;
    }
    if (next->log != old->log || opened->old_size != old->size) {
        return SEQUESTER_NEEDS_CONSISTENCY;
    }
    /* Nobody signs the hashes, so wrong ones are no evidence of a fork. */
    return sq_extends(next, old, opened->proof) ? SEQUESTER_OK : SEQUESTER_BAD_PROOF;
}

sequester_result sequester_verify_consistency(const sequester_trust *trust, const sequester_checkpoint *old,
                                              const uint8_t *file, size_t size, sequester_checkpoint *next)
{
    if (next == NULL || next == old) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    memset(next, 0, sizeof *next);
    if (trust == NULL || file == NULL) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    if (!sq_trust_is_valid(trust)) {
        return SEQUESTER_BAD_PINS;
    }
    sq_consistency opened;
    memset(&opened, 0, sizeof opened);
    sequester_result result = sq_open_consistency(trust, (sq_text){file, size}, &opened);
    if (result == SEQUESTER_OK) {
        result = sq_check_consistency(&opened, old);
    }
    if (result == SEQUESTER_OK) {
        *next = opened.checkpoint;
    }
    return result;
}
