/* One call of a function of sequester_permit.h. */
#ifndef PERMIT_CALL_H
#define PERMIT_CALL_H

#include "runner.h"
#include "sequester_permit.h"

typedef struct {
    uint64_t operation, misuse;
    uint8_t seed[SEQUESTER_SEED_SIZE];
    sequester_question question; /* to pair, its scope is the name */
    sequester_permit_pins pins;
    sequester_time now;
    const uint8_t *file;
    size_t file_size;

    sequester_result result;
    sequester_identity identity;
    sequester_pending pending;
    sequester_message message;
    uint8_t message_sha256[SEQUESTER_HASH_SIZE];
    sequester_permit permit;
} permit_call;

/* Aborts if the library breaks a promise about its outputs. */
runner_cost permit_call_invoke(permit_call *p);

#endif
