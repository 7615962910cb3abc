/* What a device signs: its request to pair, and its requests for permits. */
#include <string.h>

#include <sodium.h>

#include "internal.h"

enum { SIGNATURE_SIZE = 64 };

static bool put(sequester_message *message, const char *text)
{
    size_t size = strlen(text);
    if (size > message->capacity - message->size) {
        return false;
    }
    memcpy(message->data + message->size, text, size);
    message->size += size;
    return true;
}

static bool put_hex(sequester_message *message, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        const char pair[] = {digits[bytes[i] >> 4], digits[bytes[i] & 15], '\0'};
        if (!put(message, pair)) {
            return false;
        }
    }
    return true;
}

/* Cleared memory, erased flash and a stuck generator all look like this. */
static bool is_one_byte_repeated(const uint8_t *bytes, size_t size)
{
    uint8_t difference = 0;
    for (size_t i = 1; i < size; i++) {
        difference |= (uint8_t)(bytes[i] ^ bytes[0]);
    }
    return difference == 0;
}

sequester_result sequester_permit_identity(sequester_identity *identity, const uint8_t seed[SEQUESTER_SEED_SIZE])
{
    if (identity == NULL) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    if (seed == NULL || is_one_byte_repeated(seed, SEQUESTER_SEED_SIZE) ||
        crypto_sign_ed25519_seed_keypair(identity->key, identity->secret, seed) != 0) {
        memset(identity, 0, sizeof *identity);
        return SEQUESTER_BAD_ARGUMENT;
    }
    return SEQUESTER_OK;
}

/* Signing one text under two public halves would give the secret away. So an
 * identity signs nothing once its two copies of that half differ. */
static bool identity_is_valid(const sequester_identity *identity)
{
    return identity != NULL && !is_one_byte_repeated(identity->secret, SEQUESTER_SEED_SIZE) &&
           memcmp(identity->secret + SEQUESTER_SEED_SIZE, identity->key, SEQUESTER_KEY_SIZE) == 0;
}

static bool sign(const sequester_identity *identity, const sequester_message *text, uint8_t signature[SIGNATURE_SIZE])
{
    return crypto_sign_ed25519_detached(signature, NULL, text->data, text->size, identity->secret) == 0;
}

static bool begin(sequester_message *message)
{
    if (message == NULL) {
        return false;
    }
    message->size = 0;
    return message->data != NULL;
}

/* Nothing that passes needs an escape in JSON. */
static bool is_actor_name(const char *name)
{
    size_t size = name != NULL ? strlen(name) : 0;
    for (size_t i = 0; i < size; i++) {
        char c = name[i];
        if ((c < 'a' || c > 'z') && (c < '0' || c > '9') && (i == 0 || (c != '-' && c != '_' && c != '.'))) {
            return false;
        }
    }
    return size > 0 && size <= SEQUESTER_MAX_ACTOR_NAME_SIZE;
}

sequester_result sequester_permit_pair(const sequester_identity *identity, const char *name, sequester_message *message)
{
    if (!begin(message) || !identity_is_valid(identity) || !is_actor_name(name)) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    /* The signed lines are shorter than the JSON, which then takes their place. */
    sequester_message lines = *message, json = *message;
    uint8_t signature[SIGNATURE_SIZE];
    if (!put(&lines, "sequester/pairing/v1\nname ") || !put(&lines, name) || !put(&lines, "\nkind device\nkey ") ||
        !put_hex(&lines, identity->key, SEQUESTER_KEY_SIZE) || !put(&lines, "\n")) {
        return SEQUESTER_TOO_LARGE;
    }
    if (!sign(identity, &lines, signature)) {
        return SEQUESTER_BAD_SIGNATURE;
    }
    if (!put(&json, "{\"name\":\"") || !put(&json, name) || !put(&json, "\",\"kind\":\"device\",\"key\":\"") ||
        !put_hex(&json, identity->key, SEQUESTER_KEY_SIZE) || !put(&json, "\",\"signature\":\"") ||
        !put_hex(&json, signature, sizeof signature) || !put(&json, "\"}")) {
        return SEQUESTER_TOO_LARGE;
    }
    message->size = json.size;
    return SEQUESTER_OK;
}

static bool is_line(const char *text)
{
    size_t size = text != NULL ? strlen(text) : 0;
    for (size_t i = 0; i < size; i++) {
        if (text[i] < ' ' || text[i] > '~') {
            return false;
        }
    }
    return size > 0;
}

static bool question_is_valid(const sequester_question *question)
{
    return question != NULL && is_line(question->scope) && is_line(question->params) &&
           !is_one_byte_repeated(question->nonce, SEQUESTER_NONCE_SIZE);
}

static bool put_question(sequester_message *text, const sequester_identity *identity, const sequester_question *question)
{
    return put(text, "sequester/request/v1\nkey ") && put_hex(text, identity->key, SEQUESTER_KEY_SIZE) &&
           put(text, "\nnonce ") && put_hex(text, question->nonce, SEQUESTER_NONCE_SIZE) &&
           put(text, "\nscope ") && put(text, question->scope) &&
           put(text, "\nparams ") && put(text, question->params) && put(text, "\n");
}

sequester_result sequester_permit_ask(const sequester_identity *identity, const sequester_question *question,
                                      sequester_pending *pending, sequester_message *message)
{
    if (pending != NULL) {
        memset(pending, 0, sizeof *pending);
    }
    if (!begin(message) || pending == NULL || !identity_is_valid(identity) || !question_is_valid(question)) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    sequester_message text = *message;
    if (!put_question(&text, identity, question)) {
        return SEQUESTER_TOO_LARGE;
    }

    sequester_pending next = {.mark = SQ_PENDING, .asked_ms = question->monotonic_ms};
    const sq_text lines = {text.data, text.size}, nonce = {question->nonce, SEQUESTER_NONCE_SIZE};
    uint8_t signature[SIGNATURE_SIZE];
    memcpy(next.key, identity->key, sizeof next.key);
    if (!sq_sha256(&lines, 1, next.request) || !sq_sha256(&nonce, 1, next.nonce) || !sign(identity, &text, signature)) {
        return SEQUESTER_BAD_SIGNATURE;
    }
    if (!put(&text, "signature ") || !put_hex(&text, signature, sizeof signature) || !put(&text, "\n") ||
        text.size > SEQUESTER_MAX_REQUEST_SIZE) {
        return SEQUESTER_TOO_LARGE;
    }
    *pending = next;
    message->size = text.size;
    return SEQUESTER_OK;
}
