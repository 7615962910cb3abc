#include "permit_call.h"

#include <stdlib.h>
#include <string.h>

#include <sodium.h>

static void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

static bool is_zero(const void *data, size_t size)
{
    return sodium_is_zero(data, size) == 1;
}

static void invoke(void *argument)
{
    permit_call *p = argument;
    const sequester_identity *identity = p->misuse == NULL_IDENTITY ? NULL : &p->identity;
    sequester_pending *pending = p->misuse == NULL_STATE ? NULL : &p->pending;
    sequester_message *message = p->misuse == NULL_OUTPUT ? NULL : &p->message;

    switch (p->operation) {
    case PERMIT_PAIR:
        p->result = sequester_permit_pair(identity, p->question.scope, message);
        break;
    case PERMIT_ASK:
        p->result = sequester_permit_ask(identity, &p->question, pending, message);
        break;
    default:
        p->result = sequester_permit_accept(p->misuse == NULL_PINS ? NULL : &p->pins, pending, p->file, p->file_size,
                                            p->now, p->misuse == NULL_OUTPUT ? NULL : &p->permit);
    }
}

/* A refused seed goes on to the call, which must then refuse the identity. */
static runner_cost invoke_signer(permit_call *p)
{
    memset(&p->identity, 0xA5, sizeof p->identity);
    if (sequester_permit_identity(&p->identity, p->seed) != SEQUESTER_OK) {
        require(is_zero(&p->identity, sizeof p->identity));
    }
    if (p->misuse == DAMAGED_IDENTITY) {
        p->identity.secret[SEQUESTER_SEED_SIZE] ^= 1;
    } else if (p->misuse == NULL_SCOPE) {
        p->question.scope = NULL;
    }
    p->message.size = p->misuse == NULL_OUTPUT ? 0 : SIZE_MAX;

    runner_cost cost = runner_measure(invoke, p);

    require(p->message.size <= p->message.capacity && (p->message.size > 0) == (p->result == SEQUESTER_OK));
    if (p->operation == PERMIT_ASK && p->misuse != NULL_STATE) {
        require(is_zero(&p->pending, sizeof p->pending) == (p->result != SEQUESTER_OK));
    }
    require(crypto_hash_sha256(p->message_sha256, p->message.data, p->message.size) == 0);
    return cost;
}

static runner_cost invoke_verifier(permit_call *p)
{
    const sequester_pending before = p->pending;
    memset(&p->permit, p->misuse == NULL_OUTPUT ? 0 : 0xA5, sizeof p->permit);

    runner_cost cost = runner_measure(invoke, p);

    if (p->result == SEQUESTER_OK || p->result == SEQUESTER_DENIED || p->result == SEQUESTER_EXPIRED) {
        require(is_zero(&p->pending, sizeof p->pending));
    } else {
        require(memcmp(&p->pending, &before, sizeof before) == 0 && is_zero(&p->permit, sizeof p->permit));
    }
    return cost;
}

runner_cost permit_call_invoke(permit_call *p)
{
    runner_cost cost = p->operation == PERMIT_ACCEPT ? invoke_verifier(p) : invoke_signer(p);
    require(p->result != SEQUESTER_UNSET);
    return cost;
}
