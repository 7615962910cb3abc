/* Signed checkpoints: https://c2sp.org/signed-note, tlog-checkpoint and tlog-cosignature. */
#include <string.h>

#include <sodium.h>

#include "internal.h"

#define SIGNATURE_PREFIX "\xE2\x80\x94 " /* an em dash */
#define COSIGNED_PREFIX "cosignature/v1\ntime "

enum {
    TYPE_ED25519 = 1,
    TYPE_COSIGNATURE = 4,
    KEY_ID_SIZE = 4,
    TIME_SIZE = 8,
    SIGNATURE_SIZE = 64,
    MAX_SIGNATURES = 100,
    MAX_DIGITS = 20, /* of a uint64_t */
    BASE64_HASH_SIZE = 44,
    MAX_BODY_SIZE = SEQUESTER_MAX_NAME_SIZE + 1 + MAX_DIGITS + 1 + BASE64_HASH_SIZE + 1
};

typedef struct {
    sq_text line;
    sq_text name;
    /* The key ID and what follows. Of a longer signature only the start is kept. */
    uint8_t bytes[KEY_ID_SIZE + TIME_SIZE + SIGNATURE_SIZE];
    size_t size;
} signature;

static bool take_signature(sq_text *rest, signature *s)
{
    if (!sq_line(rest, SIGNATURE_PREFIX, &s->line)) {
        return false;
    }
    sq_text encoded = s->line;
    return sq_cut(&encoded, ' ', &s->name) && sq_is_key_name(s->name) &&
           sq_base64(encoded, s->bytes, sizeof s->bytes, &s->size) && s->size > KEY_ID_SIZE;
}

/* Runs before any signature is verified, so that junk costs little. */
static bool signatures_are_well_formed(sq_text lines)
{
    sq_text rest = lines;
    for (unsigned count = 0; rest.size > 0; count++) {
        sq_text earlier = {lines.data, lines.size - rest.size}, line;
        signature s;
        if (count == MAX_SIGNATURES || !take_signature(&rest, &s)) {
            return false;
        }
        while (sq_line(&earlier, SIGNATURE_PREFIX, &line)) {
            if (sq_equal(line, s.line)) {
                return false;
            }
        }
    }
    return lines.size > 0;
}

static bool names_key(const signature *s, const char *name, uint8_t type, const uint8_t *key)
{
    const uint8_t separator[] = {'\n', type};
    const sq_text parts[] = {s->name, {separator, sizeof separator}, {key, SEQUESTER_KEY_SIZE}};
    sq_hash id;
    return sq_equal(s->name, sq_string(name)) && sq_sha256(parts, SQ_COUNT(parts), id) &&
           memcmp(id, s->bytes, KEY_ID_SIZE) == 0;
}

static bool log_signed(const signature *s, sq_text body, const uint8_t *key)
{
    return s->size == KEY_ID_SIZE + SIGNATURE_SIZE &&
           crypto_sign_ed25519_verify_detached(s->bytes + KEY_ID_SIZE, body.data, body.size, key) == 0;
}

static bool witness_signed(const signature *s, sq_text body, const uint8_t *key)
{
    if (s->size != KEY_ID_SIZE + TIME_SIZE + SIGNATURE_SIZE || body.size > MAX_BODY_SIZE) {
        return false;
    }
    uint64_t seconds = 0;
    for (size_t i = 0; i < TIME_SIZE; i++) {
        seconds = seconds << 8 | s->bytes[KEY_ID_SIZE + i];
    }

    /* The message is built from its end, as digits come out last first. */
    const size_t prefix_size = sizeof COSIGNED_PREFIX - 1;
    uint8_t buffer[sizeof COSIGNED_PREFIX - 1 + MAX_DIGITS + 1 + MAX_BODY_SIZE];
    size_t start = sizeof buffer - body.size;
    memcpy(buffer + start, body.data, body.size);
    buffer[--start] = '\n';
    do {
        buffer[--start] = (uint8_t)('0' + seconds % 10);
        seconds /= 10;
    } while (seconds > 0);
    start -= prefix_size;
    memcpy(buffer + start, COSIGNED_PREFIX, prefix_size);

    return crypto_sign_ed25519_verify_detached(s->bytes + KEY_ID_SIZE + TIME_SIZE, buffer + start,
                                               sizeof buffer - start, key) == 0;
}

/* A pinned key may sign once, so no file costs more than one verification for each. */
static sequester_result check_log_signature(const sequester_log *log, sq_text body, sq_text lines)
{
    bool found = false;
    for (signature s; take_signature(&lines, &s);) {
        if (!names_key(&s, log->origin, TYPE_ED25519, log->key)) {
            continue;
        }
        if (found) {
            return SEQUESTER_MALFORMED;
        }
        if (!log_signed(&s, body, log->key)) {
            return SEQUESTER_BAD_SIGNATURE;
        }
        found = true;
    }
    return found ? SEQUESTER_OK : SEQUESTER_BAD_SIGNATURE;
}

static sequester_result check_cosignatures(const sequester_trust *trust, sq_text body, sq_text lines,
                                           uint32_t *cosigners)
{
    *cosigners = 0;
    for (signature s; take_signature(&lines, &s);) {
        for (size_t i = 0; i < trust->witness_count; i++) {
            const sequester_witness *witness = &trust->witnesses[i];
            const uint32_t bit = UINT32_C(1) << i;
            if (!names_key(&s, witness->name, TYPE_COSIGNATURE, witness->key)) {
                continue;
            }
            if ((*cosigners & bit) != 0) {
                return SEQUESTER_MALFORMED;
            }
            if (!witness_signed(&s, body, witness->key)) {
                return SEQUESTER_BAD_COSIGNATURE;
            }
            *cosigners |= bit;
        }
    }
    return SEQUESTER_OK;
}

static bool find_origin(const sequester_trust *trust, sq_text origin, size_t *log)
{
    for (*log = 0; *log < trust->log_count; ++*log) {
        if (sq_equal(origin, sq_string(trust->logs[*log].origin))) {
            return true;
        }
    }
    return false;
}

sequester_result sq_open_checkpoint(const sequester_trust *trust, sq_text note, sequester_checkpoint *checkpoint)
{
    sq_text rest = note, origin, size;
    if (!sq_cut(&rest, '\n', &origin) || !sq_cut(&rest, '\n', &size) || !sq_decimal(size, &checkpoint->size) ||
        !sq_hash_line(&rest, checkpoint->root)) {
        return SEQUESTER_MALFORMED;
    }
    const sq_text body = {note.data, note.size - rest.size};
    if (!sq_skip(&rest, "\n") || !signatures_are_well_formed(rest)) {
        return SEQUESTER_MALFORMED;
    }

    if (!find_origin(trust, origin, &checkpoint->log)) {
        return SEQUESTER_UNKNOWN_LOG;
    }
    const sequester_log *log = &trust->logs[checkpoint->log];
    if (log->status == SEQUESTER_LOG_DISTRUSTED) {
        return SEQUESTER_DISTRUSTED_LOG;
    }
    sequester_result result = check_log_signature(log, body, rest);
    return result == SEQUESTER_OK ? check_cosignatures(trust, body, rest, &checkpoint->cosigners) : result;
}
