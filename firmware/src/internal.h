/* What the library's files share. None of it is public or stable. */
#ifndef SEQUESTER_INTERNAL_H
#define SEQUESTER_INTERNAL_H

#include "sequester.h"
#include "sequester_permit.h"

#define SQ_MAX_STATEMENT_SIZE 1024u
#define SQ_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* ---- text.c: reading untrusted bytes. ---- */

typedef struct {
    const uint8_t *data;
    size_t size;
} sq_text;

sq_text sq_string(const char *string);
bool sq_equal(sq_text a, sq_text b);
bool sq_before(sq_text a, sq_text b);

/* These consume the start of *rest. After a failure its value is unspecified. */
bool sq_skip(sq_text *rest, const char *prefix);
bool sq_cut(sq_text *rest, char separator, sq_text *before);
bool sq_line(sq_text *rest, const char *prefix, sq_text *value);

/* These take the whole text, in its one valid encoding. */
bool sq_decimal(sq_text text, uint64_t *number);
bool sq_hex(sq_text text, uint8_t *out, size_t size);
/* Stores at most `capacity` bytes, and sets *size to the number that there are. */
bool sq_base64(sq_text text, uint8_t *out, size_t capacity, size_t *size);
bool sq_is_key_name(sq_text text);

/* ---- merkle.c: RFC 6962 trees. A proof is its lines of base64. ---- */

typedef uint8_t sq_hash[SEQUESTER_HASH_SIZE];

/* Hashes the parts in a row. `out` may be one of them. */
bool sq_sha256(const sq_text *parts, size_t count, sq_hash out);
bool sq_same_hash(const sq_hash a, const sq_hash b);
bool sq_hash_line(sq_text *rest, sq_hash out);
/* Consumes hash lines and the empty line after them. */
bool sq_proof_lines(sq_text *rest, sq_text *proof);
bool sq_includes(const sequester_checkpoint *tree, uint64_t index, sq_text entry, sq_text proof);
bool sq_extends(const sequester_checkpoint *tree, const sequester_checkpoint *old, sq_text proof);

/* ---- trust.c ---- */

bool sq_trust_is_valid(const sequester_trust *trust);
bool sq_quorum_is_met(const sequester_trust *trust, uint32_t cosigners);

/* ---- checkpoint.c ---- */

/* Verifies every signature by a pinned key, but does not demand the quorum. */
sequester_result sq_open_checkpoint(const sequester_trust *trust, sq_text note, sequester_checkpoint *checkpoint);

/* ---- receipt.c ---- */

typedef struct {
    uint8_t entry[SQ_MAX_STATEMENT_SIZE];
    size_t entry_size;
    uint64_t index;
    sequester_checkpoint checkpoint;
} sq_receipt;

/* Proves an entry of any type to be in a pinned log. The quorum, and what it means
 * that the log is retired, are left to the caller. */
sequester_result sq_open_receipt(const sequester_trust *trust, sq_text file, sq_receipt *opened);

/* ---- statement.c ---- */

/* *statement must be zero beforehand. */
bool sq_parse_statement(sq_text text, sequester_statement *statement);

/* ---- permit.c ---- */

/* The mark of a sequester_pending that waits. Memory does not come to hold it by chance. */
#define SQ_PENDING UINT64_C(0x5AC3A53C96E1691E)

typedef struct {
    sq_hash key, request, nonce;
    bool allowed;
    sequester_permit terms;
} sq_permit;

bool sq_parse_permit(sq_text text, sq_permit *entry);

/* ---- consistency.c ---- */

typedef struct {
    uint64_t old_size;
    sq_text proof;
    sequester_checkpoint checkpoint;
} sq_consistency;

/* Parses the file and verifies its checkpoint, quorum included. */
sequester_result sq_open_consistency(const sequester_trust *trust, sq_text file, sq_consistency *opened);
sequester_result sq_check_consistency(const sq_consistency *opened, const sequester_checkpoint *old);
/* Returns SEQUESTER_OK for the same tree, and otherwise why `seen` is not `old`. */
sequester_result sq_compare_checkpoints(const sequester_checkpoint *seen, const sequester_checkpoint *old);

#endif
