/*
 * Asks Sequester's authority for leave to act, and verifies its answer: a permit.
 * docs/permits.md specifies the messages.
 *
 * What sequester.h says of heap, stack, threads and untrusted files holds here
 * too. A program that calls none of these functions links none of them. The
 * library has no source of chance or time of its own: the caller gives both.
 */
#ifndef SEQUESTER_PERMIT_H
#define SEQUESTER_PERMIT_H

#include "sequester.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SEQUESTER_SEED_SIZE 32u
#define SEQUESTER_NONCE_SIZE 32u
#define SEQUESTER_MAX_ACTOR_NAME_SIZE 64u
#define SEQUESTER_MAX_PAIRING_SIZE 320u
#define SEQUESTER_MAX_REQUEST_SIZE 2048u
#define SEQUESTER_MAX_QUESTION_SIZE 1733u /* of a scope and its params together */
#define SEQUESTER_MAX_REASON_SIZE 128u

/* ---- Who asks. ---- */

typedef struct {
    uint8_t secret[SEQUESTER_SEED_SIZE + SEQUESTER_KEY_SIZE]; /* as libsodium has it */
    uint8_t key[SEQUESTER_KEY_SIZE];                          /* the public half */
} sequester_identity;

/* Derives a device's Ed25519 key from a seed that is random, secret and its own.
 * One byte repeated, as in erased flash, is SEQUESTER_BAD_ARGUMENT. On failure
 * *identity is all zero. */
SEQUESTER_MUST_USE sequester_result sequester_permit_identity(sequester_identity *identity,
                                                              const uint8_t seed[SEQUESTER_SEED_SIZE]);

/* A message for the authority. The caller sets `data` and `capacity`, and a
 * function sets `size`, to 0 if it fails. No terminating zero is written. */
typedef struct {
    uint8_t *data;
    size_t capacity;
    size_t size;
} sequester_message;

/* Writes the body for POST /v1/pairings. The name is 1 to 64 of a-z 0-9 - _ . and
 * begins with a letter or digit; any other is SEQUESTER_BAD_ARGUMENT. */
SEQUESTER_MUST_USE sequester_result sequester_permit_pair(const sequester_identity *identity, const char *name,
                                                          sequester_message *message);

/* ---- Asking. ---- */

typedef struct {
    /* Both are printable ASCII, and not empty. The params are JSON. */
    const char *scope;
    const char *params;
    /* From a true random source, and never used before, not even before a reset.
     * Whoever can make it repeat, or guess it, can have a permit ready for it. */
    uint8_t nonce[SEQUESTER_NONCE_SIZE];
    /* The monotonic timer, read no later than the nonce was made. */
    uint64_t monotonic_ms;
} sequester_question;

/* A request that waits for its answer. All zero is none. Keep it in RAM, and make
 * no copy: a copy can be answered again. It must not outlive its timer, so zero it
 * before any sleep in which that timer stops. */
typedef struct {
    uint64_t mark;
    uint64_t asked_ms;
    uint8_t key[SEQUESTER_KEY_SIZE];
    uint8_t request[SEQUESTER_HASH_SIZE];
    uint8_t nonce[SEQUESTER_HASH_SIZE];
} sequester_pending;

/* Writes the body for POST /v1/permits, and sets *pending to wait for its answer.
 * A nonce of one byte repeated is SEQUESTER_BAD_ARGUMENT, and a request that does
 * not fit is SEQUESTER_TOO_LARGE. Whatever the result, the request that *pending
 * held before is given up. */
SEQUESTER_MUST_USE sequester_result sequester_permit_ask(const sequester_identity *identity,
                                                         const sequester_question *question,
                                                         sequester_pending *pending, sequester_message *message);

/* ---- Whether to act. ---- */

/* `sequester device header --permits` writes these. Only an active log's permits count. */
typedef struct {
    sequester_trust trust;
    /* The authority answers before any witness has seen the entry. So under a
     * quorum its permits are SEQUESTER_NO_QUORUM, unless this is set. */
    bool waive_quorum;
} sequester_permit_pins;

typedef struct {
    uint64_t monotonic_ms; /* the question's timer */
    uint64_t unix_seconds; /* 0 without a wall clock */
} sequester_time;

typedef struct {
    uint64_t index;         /* of the entry in the log */
    uint64_t time, expires; /* Unix seconds, by the authority's clock */
    char reason[SEQUESTER_MAX_REASON_SIZE + 1]; /* such as "scope_revoked": A-Z a-z 0-9 - _ . */
} sequester_permit;

/* Decides whether the receipt in `file` lets the device do, now and once, what
 * *pending asked. Act on SEQUESTER_OK alone.
 *
 * SEQUESTER_OK, SEQUESTER_DENIED and SEQUESTER_EXPIRED are the authority's own
 * answer to this very request. They use *pending up, and fill *permit. Any other
 * result leaves *pending waiting, and *permit all zero.
 *
 * A permit lives for `expires - time` seconds from the question's monotonic_ms. A
 * wall clock can only shorten that. */
SEQUESTER_MUST_USE sequester_result sequester_permit_accept(const sequester_permit_pins *pins,
                                                            sequester_pending *pending, const uint8_t *file,
                                                            size_t size, sequester_time now, sequester_permit *permit);

#ifdef __cplusplus
}
#endif

#endif
