/*
 * Verifies Sequester's receipts on a device, and decides whether one of them
 * authorizes a firmware image. docs/ledger.md specifies the files.
 *
 * C99. The library uses no heap, no recursion and no mutable global, so calls
 * that share no output may run at once. It takes under 6 KB of stack on 32-bit
 * RISC-V. Hashes and signatures come from libsodium; call sodium_init() first
 * where the platform has it.
 *
 * Receipts and consistency files are untrusted. They need no terminating zero,
 * and must not change during a call. Pins and state are trusted: keep them where
 * an attacker cannot write.
 */
#ifndef SEQUESTER_H
#define SEQUESTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define SEQUESTER_MUST_USE __attribute__((warn_unused_result))
#else
#define SEQUESTER_MUST_USE
#endif

/* The largest valid file. A device may well take less: a receipt from a log of
 * a million entries has about 2,000 bytes, and 150 more per cosignature. */
#define SEQUESTER_MAX_FILE_SIZE 131072u
#define SEQUESTER_MAX_NAME_SIZE 255u /* of a pinned log or witness */
#define SEQUESTER_MAX_WITNESSES 32u
#define SEQUESTER_MAX_GROUPS 32u
#define SEQUESTER_HASH_SIZE 32u
#define SEQUESTER_KEY_SIZE 32u

/* Always compare a result with SEQUESTER_OK. It is neither 0 nor 1, so that
 * cleared memory or one flipped bit does not pass for it. Later versions may add
 * refusals; numbers and names stay. */
typedef enum {
    SEQUESTER_UNSET = 0, /* never returned */

    /* The caller's side. */
    SEQUESTER_BAD_ARGUMENT = 1,   /* a null pointer, or as a function says */
    SEQUESTER_BAD_PINS = 2,       /* the tables break a rule given below */
    SEQUESTER_BAD_STATE = 3,      /* erased, at odds with itself, or of another version */
    SEQUESTER_UNPINNED_STATE = 4, /* the state names a log that is not pinned */

    /* The file proves nothing. */
    SEQUESTER_TOO_LARGE = 5, /* the file, or its statement */
    SEQUESTER_MALFORMED = 6,
    SEQUESTER_UNKNOWN_LOG = 7,
    SEQUESTER_DISTRUSTED_LOG = 8,
    SEQUESTER_BAD_SIGNATURE = 9,
    SEQUESTER_BAD_COSIGNATURE = 10, /* of a pinned witness, needed or not */
    SEQUESTER_NO_QUORUM = 11,
    SEQUESTER_BAD_PROOF = 12,     /* the hashes do not lead to the signed root */
    SEQUESTER_RETIRED_LOG = 13,   /* the entry came after the key was retired */
    SEQUESTER_BAD_STATEMENT = 14, /* in the log, but not a valid verdict, or permit */

    /* The receipt is genuine, but not for this device and image. */
    SEQUESTER_WRONG_REPO = 15,
    SEQUESTER_WRONG_POLICY = 16,
    SEQUESTER_NOT_AUTHORIZED = 17,
    SEQUESTER_OWNER_OVERRIDE = 18,
    SEQUESTER_WRONG_IMAGE = 19, /* it names another artifact, or none */
    SEQUESTER_ROLLBACK = 20,    /* not after the installed image's entry */

    /* The checkpoint is genuine, but does not fit the followed one. */
    SEQUESTER_NEEDS_CONSISTENCY = 21, /* get a proof from the followed size */
    SEQUESTER_STALE = 22,             /* it is older: get a fresh file */
    SEQUESTER_FORK = 23,              /* the log signed two roots for one size */

    /* Only of a permit: see sequester_permit.h. */
    SEQUESTER_NOT_PENDING = 24, /* nothing was asked, or it has had its answer */
    SEQUESTER_WRONG_DEVICE = 25,
    SEQUESTER_WRONG_NONCE = 26,
    SEQUESTER_WRONG_REQUEST = 27,
    SEQUESTER_DENIED = 28,
    SEQUESTER_EXPIRED = 29,

    SEQUESTER_OK = 0x5AC3
} sequester_result;

/* Returns the constant's name in the form "ok" or "bad-signature", and "unknown"
 * for any other number. */
const char *sequester_result_name(sequester_result result);

/* ---- Whom to trust. `sequester device header` writes these tables. ---- */

typedef enum {
    SEQUESTER_LOG_ACTIVE = 1,
    SEQUESTER_LOG_RETIRED = 2,
    SEQUESTER_LOG_DISTRUSTED = 3
} sequester_log_status;

typedef struct {
    const char *origin;              /* the name in its verifier key */
    uint8_t key[SEQUESTER_KEY_SIZE]; /* Ed25519 */
    sequester_log_status status;
    uint64_t retired_size; /* if retired, only entries below this count */
} sequester_log;

typedef struct {
    const char *name;                /* the name in its verifier key */
    uint8_t key[SEQUESTER_KEY_SIZE]; /* Ed25519, for cosignature/v1 */
} sequester_witness;

/* A group is met when at least `threshold` of its members are. The threshold is
 * from 1 to their number. */
typedef struct {
    uint32_t threshold;
    uint32_t witnesses; /* bit i: witnesses[i] is a member */
    uint32_t groups;    /* bit i: groups[i], which must come earlier, is a member */
} sequester_group;

/* No two logs may share a key or an origin, and no two witnesses a key. */
typedef struct {
    /* At least one, oldest first. A log that a device's state may name has to
     * stay in the list, if only as retired or distrusted. */
    const sequester_log *logs;
    size_t log_count;
    const sequester_witness *witnesses;
    size_t witness_count;
    const sequester_group *groups;
    size_t group_count;
    /* What every checkpoint must meet: {1, 1u << i, 0} for witnesses[i],
     * {1, 0, 1u << i} for groups[i], and {0, 0, 0} for "quorum none". */
    sequester_group quorum;
} sequester_trust;

/* ---- What a file proves. ---- */

typedef struct {
    size_t log; /* position in sequester_trust.logs */
    uint64_t size;
    uint8_t root[SEQUESTER_HASH_SIZE];
    uint32_t cosigners; /* bit i: witnesses[i] cosigned */
} sequester_checkpoint;

typedef enum {
    SEQUESTER_BASIS_MODEL = 1,
    SEQUESTER_BASIS_PANEL = 2,
    SEQUESTER_BASIS_OWNER = 3,
    SEQUESTER_BASIS_NONE = 4
} sequester_basis;

typedef enum {
    SEQUESTER_VERDICT_APPROVE = 1,
    SEQUESTER_VERDICT_REVISE = 2,
    SEQUESTER_VERDICT_REJECT = 3,
    SEQUESTER_VERDICT_INCOMPLETE = 4,
    SEQUESTER_VERDICT_CHECKED = 5
} sequester_verdict;

typedef struct {
    uint8_t repo[SEQUESTER_HASH_SIZE];
    uint8_t commit[SEQUESTER_HASH_SIZE]; /* these three hold id_size bytes */
    uint8_t tree[SEQUESTER_HASH_SIZE];
    uint8_t base[SEQUESTER_HASH_SIZE];
    uint8_t content[SEQUESTER_HASH_SIZE];
    uint8_t packet[SEQUESTER_HASH_SIZE];
    uint8_t policy[SEQUESTER_HASH_SIZE];
    uint8_t evidence[SEQUESTER_HASH_SIZE];
    uint8_t artifact[SEQUESTER_HASH_SIZE];
    uint64_t time; /* Unix seconds, by the signer's clock */
    uint32_t attempt;
    uint32_t round;
    sequester_basis basis;
    sequester_verdict verdict;
    uint8_t id_size; /* 20 or 32 */
    bool has_base;
    bool has_artifact;
    bool authorizes;
} sequester_statement;

typedef struct {
    sequester_statement statement;
    uint64_t index; /* of the statement in the log, from 0 */
    sequester_checkpoint checkpoint;
} sequester_receipt;

/* Checks that `file` proves a valid statement to be in a trusted log, under a
 * checkpoint that meets the quorum. A rejection verifies too: this does not say
 * that anything is authorized. On failure *receipt is all zero. */
SEQUESTER_MUST_USE sequester_result sequester_verify(const sequester_trust *trust, const uint8_t *file, size_t size,
                                                     sequester_receipt *receipt);

/* Checks that a consistency file holds a checkpoint that meets the quorum and
 * extends *old, in the same log. With a null `old` the file must start from size
 * 0. On failure *next is all zero. `old` and `next` must be different objects. */
SEQUESTER_MUST_USE sequester_result sequester_verify_consistency(const sequester_trust *trust,
                                                                 const sequester_checkpoint *old, const uint8_t *file,
                                                                 size_t size, sequester_checkpoint *next);

/* ---- Whether to install an image. ---- */

typedef struct {
    sequester_trust trust;
    uint8_t repo[SEQUESTER_HASH_SIZE];
    const uint8_t (*policies)[SEQUESTER_HASH_SIZE]; /* at least one; any of them will do */
    size_t policy_count;
    bool allow_owner; /* accept a statement whose basis is owner */
    bool follow;      /* accept a receipt only under the followed checkpoint */
} sequester_pins;

#define SEQUESTER_STATE_VERSION 1u

/* What a device remembers. It has 120 bytes and no padding or pointer, so store
 * it as it is. It has no checksum, so the store must be atomic and check its own
 * data. Logs are named by their keys, which stay the same when the pins change. */
typedef struct {
    uint32_t version;
    uint16_t has_installed; /* 0 or 1 */
    uint16_t has_followed;  /* 0 or 1 */
    uint64_t installed_index;
    uint64_t followed_size;
    uint8_t installed_log[SEQUESTER_KEY_SIZE];
    uint8_t followed_log[SEQUESTER_KEY_SIZE];
    uint8_t followed_root[SEQUESTER_HASH_SIZE];
} sequester_state;

/* Makes the state of a device that has seen nothing. Such a device accepts any
 * image ever released, so do not fall back on this when a stored state is bad. */
void sequester_state_init(sequester_state *state);

/* Decides whether the receipt in `file` lets this device install the image with
 * the given SHA-256. It must verify, name the pinned repository and a pinned
 * policy, authorize, name the image, and come after the installed image's entry:
 * at a higher index, or in a later log.
 *
 * With pins->follow, its checkpoint must also be exactly the followed one. The
 * first checkpoint seen, and the first of a later log, become the followed one.
 *
 * On SEQUESTER_OK, *state records the image as installed: store it once that is
 * true. Otherwise *state is unchanged and *receipt is all zero. */
SEQUESTER_MUST_USE sequester_result sequester_accept_image(const sequester_pins *pins, sequester_state *state,
                                                           const uint8_t *file, size_t size,
                                                           const uint8_t image_sha256[SEQUESTER_HASH_SIZE],
                                                           sequester_receipt *receipt);

/* Moves the followed checkpoint to the one in a consistency file. The file must
 * start from state->followed_size, or from 0 for the first checkpoint seen and
 * the first of a later log. On SEQUESTER_OK store *state; otherwise it is
 * unchanged. */
SEQUESTER_MUST_USE sequester_result sequester_follow(const sequester_pins *pins, sequester_state *state,
                                                     const uint8_t *file, size_t size);

#ifdef __cplusplus
}
#endif

#endif
