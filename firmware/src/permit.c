/* The permit: its lines, and whether it answers the pending request in time. */
#include <string.h>

#include "internal.h"

#define MAX_DIGITS 18u

static bool take_digest(sq_text *rest, const char *prefix, sq_hash out)
{
    sq_text value;
    return sq_line(rest, prefix, &value) && sq_hex(value, out, SEQUESTER_HASH_SIZE);
}

static bool take_seconds(sq_text *rest, const char *prefix, uint64_t *seconds)
{
    sq_text value;
    return sq_line(rest, prefix, &value) && value.size <= MAX_DIGITS && sq_decimal(value, seconds);
}

static bool take_answer(sq_text *rest, bool *allowed)
{
    sq_text value;
    if (!sq_line(rest, "allowed ", &value)) {
        return false;
    }
    *allowed = sq_equal(value, sq_string("yes"));
    return *allowed || sq_equal(value, sq_string("no"));
}

static bool is_word_byte(uint8_t c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '_' || c == '.';
}

/* In any entry "none" stands for no value, and a permit always has a reason. */
static bool take_reason(sq_text *rest, char reason[SEQUESTER_MAX_REASON_SIZE + 1])
{
    sq_text value;
    if (!sq_line(rest, "reason ", &value) || value.size == 0 || value.size > SEQUESTER_MAX_REASON_SIZE ||
        sq_equal(value, sq_string("none"))) {
        return false;
    }
    for (size_t i = 0; i < value.size; i++) {
        if (!is_word_byte(value.data[i])) {
            return false;
        }
        reason[i] = (char)value.data[i];
    }
    return true;
}

bool sq_parse_permit(sq_text text, sq_permit *entry)
{
    memset(entry, 0, sizeof *entry);
    return sq_skip(&text, "sequester/permit/v1\n") &&
           take_digest(&text, "key ", entry->key) &&
           take_digest(&text, "request ", entry->request) &&
           take_digest(&text, "nonce ", entry->nonce) &&
           take_answer(&text, &entry->allowed) &&
           take_reason(&text, entry->terms.reason) &&
           take_seconds(&text, "expires ", &entry->terms.expires) &&
           take_seconds(&text, "time ", &entry->terms.time) && text.size == 0;
}

static sequester_result open_permit(const sequester_permit_pins *pins, sq_text file, sq_permit *entry)
{
    sq_receipt opened;
    sequester_result result = sq_open_receipt(&pins->trust, file, &opened);
    if (result != SEQUESTER_OK) {
        return result;
    }
    /* A retired key vouches for the past, and a permit is about now. Whoever has
     * that key could sign a new tree, with this nonce at an index below the limit. */
    if (pins->trust.logs[opened.checkpoint.log].status != SEQUESTER_LOG_ACTIVE) {
        return SEQUESTER_RETIRED_LOG;
    }
    if (!sq_parse_permit((sq_text){opened.entry, opened.entry_size}, entry)) {
        return SEQUESTER_BAD_STATEMENT;
    }
    entry->terms.index = opened.index;
    return pins->waive_quorum || sq_quorum_is_met(&pins->trust, opened.checkpoint.cosigners) ? SEQUESTER_OK
                                                                                             : SEQUESTER_NO_QUORUM;
}

static sequester_result check_addressee(const sq_permit *entry, const sequester_pending *pending)
{
    if (!sq_same_hash(entry->key, pending->key)) {
        return SEQUESTER_WRONG_DEVICE;
    }
    if (!sq_same_hash(entry->nonce, pending->nonce)) {
        return SEQUESTER_WRONG_NONCE;
    }
    return sq_same_hash(entry->request, pending->request) ? SEQUESTER_OK : SEQUESTER_WRONG_REQUEST;
}

/* The nonce was made before the permit was, so a life counted from the nonce ends
 * no later than the authority meant. A timer that went back has lost count. */
static bool is_alive(const sequester_permit *terms, uint64_t asked_ms, sequester_time now)
{
    return terms->expires > terms->time && now.monotonic_ms >= asked_ms &&
           (now.monotonic_ms - asked_ms) / 1000 < terms->expires - terms->time && now.unix_seconds < terms->expires;
}

sequester_result sequester_permit_accept(const sequester_permit_pins *pins, sequester_pending *pending,
                                         const uint8_t *file, size_t size, sequester_time now, sequester_permit *permit)
{
    if (permit == NULL) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    memset(permit, 0, sizeof *permit);
    if (pins == NULL || pending == NULL || file == NULL) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    if (pending->mark != SQ_PENDING) {
        return SEQUESTER_NOT_PENDING;
    }
    sq_permit entry;
    sequester_result result = open_permit(pins, (sq_text){file, size}, &entry);
    if (result == SEQUESTER_OK) {
        result = check_addressee(&entry, pending);
    }
    if (result != SEQUESTER_OK) {
        return result;
    }

    const uint64_t asked_ms = pending->asked_ms;
    memset(pending, 0, sizeof *pending);
    *permit = entry.terms;
    if (!entry.allowed) {
        return SEQUESTER_DENIED;
    }
    return is_alive(permit, asked_ms, now) ? SEQUESTER_OK : SEQUESTER_EXPIRED;
}
