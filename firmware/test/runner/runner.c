#include "runner.h"

#include <stdlib.h>
#include <string.h>

#include "permit_call.h"

enum { MAX_ROWS = 40, NAME_SIZE = 32 };

/* Each table and text has a block of exactly its size, so that AddressSanitizer
 * sees a read beyond it. */
typedef struct {
    const uint8_t *data;
    size_t size;
    bool failed;
    void *blocks[2 * MAX_ROWS + 8];
    size_t block_count;
} reader;

typedef struct {
    uint64_t operation, misuse;
    sequester_pins pins;
    sequester_state state;
    bool has_old;
    sequester_checkpoint old;
    uint8_t image[SEQUESTER_HASH_SIZE];
    const uint8_t *file;
    size_t file_size;
    permit_call permit;

    sequester_result result;
    sequester_receipt receipt;
} call;

static void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

static void *allocate(reader *r, size_t size)
{
    void *block = calloc(size > 0 ? size : 1, 1);
    require(block != NULL);
    return r->blocks[r->block_count++] = block;
}

static void take(reader *r, void *out, size_t size)
{
    if (size > r->size) {
        r->failed = true;
        return;
    }
    memcpy(out, r->data, size);
    r->data += size;
    r->size -= size;
}

/* Every platform here is little-endian. */
static uint64_t take_number(reader *r, uint64_t most)
{
    uint64_t number = 0;
    take(r, &number, sizeof number);
    r->failed |= number > most;
    return r->failed ? 0 : number;
}

static void *take_text(reader *r, size_t terminator, size_t *size)
{
    *size = (size_t)take_number(r, r->size);
    void *text = allocate(r, *size + terminator);
    take(r, text, *size);
    return text;
}

static void *take_table(reader *r, size_t row_size, size_t *count)
{
    *count = (size_t)take_number(r, MAX_ROWS);
    return allocate(r, *count * row_size);
}

static void take_trust(reader *r, sequester_trust *trust)
{
    size_t size;
    sequester_log *logs = take_table(r, sizeof *logs, &trust->log_count);
    for (size_t i = 0; i < trust->log_count; i++) {
        logs[i].origin = take_text(r, 1, &size);
        take(r, logs[i].key, sizeof logs[i].key);
        logs[i].status = (sequester_log_status)take_number(r, UINT8_MAX);
        logs[i].retired_size = take_number(r, UINT64_MAX);
    }
    sequester_witness *witnesses = take_table(r, sizeof *witnesses, &trust->witness_count);
    for (size_t i = 0; i < trust->witness_count; i++) {
        witnesses[i].name = take_text(r, 1, &size);
        take(r, witnesses[i].key, sizeof witnesses[i].key);
    }
    sequester_group *groups = take_table(r, sizeof *groups, &trust->group_count);
    for (size_t i = 0; i < trust->group_count; i++) {
        take(r, &groups[i], sizeof groups[i]);
    }
    take(r, &trust->quorum, sizeof trust->quorum);
    trust->logs = logs;
    trust->witnesses = witnesses;
    trust->groups = groups;
}

static void take_permit_call(reader *r, permit_call *p)
{
    size_t size;
    take(r, p->seed, sizeof p->seed);
    take(r, p->question.nonce, sizeof p->question.nonce);
    p->question.scope = take_text(r, 1, &size);
    p->question.params = take_text(r, 1, &size);
    p->message.capacity = (size_t)take_number(r, 2 * SEQUESTER_MAX_REQUEST_SIZE);
    p->message.data = allocate(r, p->message.capacity);
    p->pins.waive_quorum = take_number(r, 1) != 0;
    take(r, &p->pending, sizeof p->pending);
    take(r, &p->now, sizeof p->now);
    p->question.monotonic_ms = p->now.monotonic_ms;
}

static void take_call(reader *r, call *c)
{
    c->operation = take_number(r, OPERATIONS - 1);
    c->misuse = take_number(r, MISUSES - 1);
    take_trust(r, &c->pins.trust);
    take(r, c->pins.repo, sizeof c->pins.repo);
    void *policies = take_table(r, SEQUESTER_HASH_SIZE, &c->pins.policy_count);
    take(r, policies, c->pins.policy_count * SEQUESTER_HASH_SIZE);
    c->pins.policies = policies;
    c->pins.allow_owner = take_number(r, 1) != 0;
    c->pins.follow = take_number(r, 1) != 0;

    bool has_state = take_number(r, 1) != 0;
    take(r, &c->state, sizeof c->state);
    if (!has_state) {
        sequester_state_init(&c->state);
    }
    c->has_old = take_number(r, 1) != 0;
    c->old.log = (size_t)take_number(r, MAX_ROWS);
    c->old.size = take_number(r, UINT64_MAX);
    take(r, c->old.root, sizeof c->old.root);
    take(r, c->image, sizeof c->image);
    c->file = take_text(r, 0, &c->file_size);
    take_permit_call(r, &c->permit);

    switch (c->misuse) {
    case NULL_LOGS: c->pins.trust.logs = NULL; break;
    case NULL_WITNESSES: c->pins.trust.witnesses = NULL; break;
    case NULL_GROUPS: c->pins.trust.groups = NULL; break;
    case NULL_POLICIES: c->pins.policies = NULL; break;
    case NULL_FILE: c->file = NULL; break;
    }
}

static void invoke(void *argument)
{
    call *c = argument;
    const sequester_pins *pins = c->misuse == NULL_PINS ? NULL : &c->pins;
    const sequester_trust *trust = pins != NULL ? &pins->trust : NULL;
    sequester_state *state = c->misuse == NULL_STATE ? NULL : &c->state;
    const uint8_t *image = c->misuse == IMAGE_IN_OUTPUT ? c->receipt.statement.artifact : c->image;
    sequester_receipt *receipt = c->misuse == NULL_OUTPUT ? NULL : &c->receipt;

    switch (c->operation) {
    case VERIFY:
        c->result = sequester_verify(trust, c->file, c->file_size, receipt);
        break;
    case VERIFY_CONSISTENCY:
        c->result = sequester_verify_consistency(trust, c->has_old ? &c->old : NULL, c->file, c->file_size,
                                                 receipt != NULL ? &receipt->checkpoint : NULL);
        break;
    case ACCEPT_IMAGE:
        c->result = sequester_accept_image(pins, state, c->file, c->file_size,
                                           c->misuse == NULL_IMAGE ? NULL : image, receipt);
        break;
    default:
        c->result = sequester_follow(pins, state, c->file, c->file_size);
    }
}

static runner_cost invoke_checked(call *c)
{
    static const sequester_receipt zero;
    const sequester_state before = c->state;
    const bool has_output = c->operation != FOLLOW && c->misuse != NULL_OUTPUT;
    if (has_output && c->operation == VERIFY_CONSISTENCY) {
        memset(&c->receipt.checkpoint, 0xA5, sizeof c->receipt.checkpoint);
    } else if (has_output) {
        memset(&c->receipt, 0xA5, sizeof c->receipt);
    }

    runner_cost cost = runner_measure(invoke, c);

    require(c->result != SEQUESTER_UNSET);
    if (c->result != SEQUESTER_OK) {
        require(memcmp(&c->receipt, &zero, sizeof zero) == 0);
        require(memcmp(&c->state, &before, sizeof before) == 0);
    }
    return cost;
}

static runner_cost invoke_permit_call(call *c)
{
    permit_call *p = &c->permit;
    p->operation = c->operation;
    p->misuse = c->misuse;
    p->pins.trust = c->pins.trust;
    p->file = c->file;
    p->file_size = c->file_size;
    runner_cost cost = permit_call_invoke(p);
    c->result = p->result;
    return cost;
}

static uint8_t *put(uint8_t *out, const void *data, size_t size)
{
    memcpy(out, data, size);
    return out + size;
}

static void put_answer(uint8_t *answer, const call *c, runner_cost cost)
{
    const sequester_statement *s = &c->receipt.statement;
    const sequester_checkpoint *checkpoint = &c->receipt.checkpoint;
    const uint64_t wide[] = {c->receipt.index, checkpoint->log, checkpoint->size, s->time};
    const uint32_t narrow[] = {
        cost.instructions, cost.stack_bytes, checkpoint->cosigners, s->attempt, s->round,
        (uint32_t)s->basis, (uint32_t)s->verdict, s->id_size, s->has_base, s->has_artifact, s->authorizes,
    };
    const uint8_t *const hashes[] = {
        checkpoint->root, s->repo, s->commit, s->tree, s->base, s->content, s->packet, s->policy, s->evidence, s->artifact,
    };
    const char *name = sequester_result_name(c->result);

    memset(answer, 0, RUNNER_ANSWER_SIZE);
    put(answer, name, strlen(name));
    uint8_t *out = put(answer + NAME_SIZE, &c->state, sizeof c->state);
    out = put(put(out, wide, sizeof wide), narrow, sizeof narrow);
    for (size_t i = 0; i < sizeof hashes / sizeof *hashes; i++) {
        out = put(out, hashes[i], SEQUESTER_HASH_SIZE);
    }
    const permit_call *p = &c->permit;
    const uint64_t numbers[] = {p->permit.index, p->permit.time, p->permit.expires};
    out = put(put(out, &p->pending, sizeof p->pending), numbers, sizeof numbers);
    out = put(put(out, p->permit.reason, sizeof p->permit.reason), p->message_sha256, sizeof p->message_sha256);
    require(out == answer + RUNNER_ANSWER_SIZE);
}

bool runner_answer(const uint8_t *request, size_t size, uint8_t answer[RUNNER_ANSWER_SIZE])
{
    reader r = {.data = request, .size = size};
    call c;
    memset(&c, 0, sizeof c);
    take_call(&r, &c);
    if (!r.failed) {
        put_answer(answer, &c, c.operation < PERMIT_PAIR ? invoke_checked(&c) : invoke_permit_call(&c));
    }
    while (r.block_count > 0) {
        free(r.blocks[--r.block_count]);
    }
    return !r.failed;
}
