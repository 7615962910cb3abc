/* The verdict statement: its lines, and the rules between them. */
#include "internal.h"

#define SHA1_SIZE 20u
#define LAST_SECOND UINT64_C(253402300799) /* of the year 9999 */

static bool take_hex(sq_text *rest, const char *prefix, uint8_t *out, size_t size)
{
    sq_text value;
    return sq_line(rest, prefix, &value) && sq_hex(value, out, size);
}

static bool take_hex_or_none(sq_text *rest, const char *prefix, uint8_t *out, size_t size, bool *present)
{
    sq_text value;
    if (!sq_line(rest, prefix, &value)) {
        return false;
    }
    *present = !sq_equal(value, sq_string("none"));
    return !*present || sq_hex(value, out, size);
}

/* The commit sets the size of all three object ids. */
static bool take_commit(sq_text *rest, sequester_statement *s)
{
    sq_text value;
    if (!sq_line(rest, "commit ", &value)) {
        return false;
    }
    s->id_size = value.size == 2 * SHA1_SIZE ? SHA1_SIZE : SEQUESTER_HASH_SIZE;
    return sq_hex(value, s->commit, s->id_size);
}

static bool take_number(sq_text *rest, const char *prefix, uint64_t most, uint64_t *number)
{
    sq_text value;
    return sq_line(rest, prefix, &value) && sq_decimal(value, number) && *number <= most;
}

static bool take_word(sq_text *rest, const char *prefix, const char *const *words, size_t count, size_t *position)
{
    sq_text value;
    if (!sq_line(rest, prefix, &value)) {
        return false;
    }
    for (*position = 0; *position < count; ++*position) {
        if (words[*position] != NULL && sq_equal(value, sq_string(words[*position]))) {
            return true;
        }
    }
    return false;
}

static bool take_digests(sq_text *rest, sequester_statement *s)
{
    return take_hex(rest, "repo ", s->repo, sizeof s->repo) &&
           take_commit(rest, s) &&
           take_hex(rest, "tree ", s->tree, s->id_size) &&
           take_hex_or_none(rest, "base ", s->base, s->id_size, &s->has_base) &&
           take_hex(rest, "content ", s->content, sizeof s->content) &&
           take_hex(rest, "packet ", s->packet, sizeof s->packet) &&
           take_hex(rest, "policy ", s->policy, sizeof s->policy) &&
           take_hex(rest, "evidence ", s->evidence, sizeof s->evidence) &&
           take_hex_or_none(rest, "artifact ", s->artifact, sizeof s->artifact, &s->has_artifact);
}

static bool take_outcome(sq_text *rest, sequester_statement *s)
{
    static const char *const bases[] = {
        [SEQUESTER_BASIS_MODEL] = "model",
        [SEQUESTER_BASIS_PANEL] = "panel",
        [SEQUESTER_BASIS_OWNER] = "owner",
        [SEQUESTER_BASIS_NONE] = "none",
    };
    static const char *const verdicts[] = {
        [SEQUESTER_VERDICT_APPROVE] = "approve",
        [SEQUESTER_VERDICT_REVISE] = "revise",
        [SEQUESTER_VERDICT_REJECT] = "reject",
        [SEQUESTER_VERDICT_INCOMPLETE] = "incomplete",
        [SEQUESTER_VERDICT_CHECKED] = "checked",
    };
    static const char *const answers[] = {[false] = "no", [true] = "yes"};

    uint64_t attempt, round;
    size_t basis, verdict, authorizes;
    if (!take_number(rest, "attempt ", INT32_MAX, &attempt) ||
        !take_number(rest, "round ", INT32_MAX, &round) ||
        !take_word(rest, "basis ", bases, SQ_COUNT(bases), &basis) ||
        !take_word(rest, "verdict ", verdicts, SQ_COUNT(verdicts), &verdict) ||
        !take_word(rest, "authorizes ", answers, SQ_COUNT(answers), &authorizes) ||
        !take_number(rest, "time ", LAST_SECOND, &s->time)) {
        return false;
    }
    s->attempt = (uint32_t)attempt;
    s->round = (uint32_t)round;
    s->basis = (sequester_basis)basis;
    s->verdict = (sequester_verdict)verdict;
    s->authorizes = authorizes != 0;
    return true;
}

static bool is_extension_name(sq_text name)
{
    for (size_t i = 0; i < name.size; i++) {
        uint8_t c = name.data[i];
        if ((c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-') {
            return false;
        }
    }
    return name.size > 0;
}

static bool is_extension_value(sq_text value)
{
    for (size_t i = 0; i < value.size; i++) {
        if (value.data[i] < ' ' || value.data[i] > '~') {
            return false;
        }
    }
    return value.size > 0 && value.data[0] != ' ' && value.data[value.size - 1] != ' ';
}

static bool extensions_are_valid(sq_text rest)
{
    for (sq_text previous = sq_string(""), name, value; rest.size > 0; previous = name) {
        if (!sq_line(&rest, "x-", &value) || !sq_cut(&value, ' ', &name) || !is_extension_name(name) ||
            !is_extension_value(value) || !sq_before(previous, name)) {
            return false;
        }
    }
    return true;
}

/* Refuses what no review can produce, so that one field never belies another. */
static bool is_possible(const sequester_statement *s)
{
    const bool by_owner = s->basis == SEQUESTER_BASIS_OWNER, model_ran = s->attempt > 0;
    if (s->authorizes ? s->verdict != SEQUESTER_VERDICT_APPROVE && !by_owner : s->has_artifact) {
        return false;
    }
    if (s->verdict == SEQUESTER_VERDICT_INCOMPLETE) {
        return true; /* a review can break off before, during or after an attempt */
    }
    if (model_ran) {
        return s->round > 0 && s->verdict != SEQUESTER_VERDICT_CHECKED && s->basis != SEQUESTER_BASIS_NONE;
    }
    return s->round == 0 && (s->verdict == SEQUESTER_VERDICT_CHECKED || s->verdict == SEQUESTER_VERDICT_REVISE) &&
           (s->basis == SEQUESTER_BASIS_NONE || by_owner);
}

bool sq_parse_statement(sq_text text, sequester_statement *statement)
{
    return sq_skip(&text, "sequester/verdict/v1\n") && take_digests(&text, statement) &&
           take_outcome(&text, statement) && extensions_are_valid(text) && is_possible(statement);
}
