/* Asks the authority before it acts. Whoever is on the serial port carries the
 * messages, and can make it ask, but cannot make it act. */
#include <string.h>

#include "board.h"
#include "nonce.h"
#include "platform.h"
#include "sequester_pins.h"
#include "serve.h"

extern const uint8_t device_seed[SEQUESTER_SEED_SIZE];

static sequester_identity identity;
static uint8_t outbox[SEQUESTER_MAX_REQUEST_SIZE];
static uint64_t acts;

/* The pending request, and its words. They change only together, so what is done
 * is what was signed. */
static struct {
    sequester_pending pending;
    char scope[SEQUESTER_MAX_QUESTION_SIZE + 1];
    char params[SEQUESTER_MAX_QUESTION_SIZE + 1];
} asked;

static void say(const char *text)
{
    board_send(BOARD_CONSOLE, text, strlen(text));
}

/* A product drives its relay here, once it has compared the scope with its own:
 * a permit for one thing is no leave to do another. */
static void act(const char *scope, const char *params)
{
    acts++;
    say("act ");
    say(scope);
    say(" ");
    say(params);
    say("\r\n");
}

static bool take_field(frame_text *body, const char *name, frame_text *value)
{
    *value = frame_cut(body, ' ');
    return frame_is(frame_cut(value, '='), name) && frame_unhex(value);
}

static bool copy_string(char *string, size_t capacity, frame_text text)
{
    if (text.size >= capacity || memchr(text.at, '\0', text.size) != NULL) {
        return false;
    }
    memcpy(string, text.at, text.size);
    string[text.size] = '\0';
    return true;
}

static void put_message(frame_answer *answer, sequester_result result, const sequester_message *message)
{
    if (result != SEQUESTER_OK) {
        serve_put_result(answer, result);
        return;
    }
    frame_put(answer, " signed message=");
    frame_put_hex(answer, message->data, message->size);
}

static void pair(frame_answer *answer, frame_text text)
{
    char name[SEQUESTER_MAX_ACTOR_NAME_SIZE + 1];
    sequester_message message = {outbox, sizeof outbox, 0};
    sequester_result result = SEQUESTER_BAD_ARGUMENT;
    if (copy_string(name, sizeof name, text)) {
        result = sequester_permit_pair(&identity, name, &message);
    }
    put_message(answer, result, &message);
}

static void ask(frame_answer *answer, frame_text scope, frame_text params)
{
    memset(&asked, 0, sizeof asked);
    if (!copy_string(asked.scope, sizeof asked.scope, scope) || !copy_string(asked.params, sizeof asked.params, params)) {
        serve_put_result(answer, SEQUESTER_BAD_ARGUMENT);
        return;
    }
    sequester_question question = {.scope = asked.scope, .params = asked.params, .monotonic_ms = platform_milliseconds()};
    if (!nonce_make(question.nonce)) {
        frame_put(answer, " refused reason=no-entropy");
        return;
    }
    sequester_message message = {outbox, sizeof outbox, 0};
    put_message(answer, sequester_permit_ask(&identity, &question, &asked.pending, &message), &message);
}

static void obey(frame_answer *answer, frame_text receipt)
{
    const sequester_time now = {.monotonic_ms = platform_milliseconds()}; /* neither board has a wall clock */
    sequester_permit permit;
    sequester_result result = sequester_permit_accept(&sequester_pinned_permits, &asked.pending,
                                                      (const uint8_t *)receipt.at, receipt.size, now, &permit);
    if (result == SEQUESTER_OK) {
        act(asked.scope, asked.params);
    }
    serve_put_result(answer, result);
    if (permit.reason[0] != '\0') {
        frame_put(answer, " decision=");
        frame_put(answer, permit.reason);
        frame_put(answer, " entry=");
        frame_put_number(answer, permit.index);
    }
}

bool program_answer(frame_answer *answer, frame_text verb, frame_text body)
{
    frame_text first, second;
    if (frame_is(verb, "pair") && take_field(&body, "name", &first) && body.size == 0) {
        pair(answer, first);
    } else if (frame_is(verb, "ask") && take_field(&body, "scope", &first) && take_field(&body, "params", &second) &&
               body.size == 0) {
        ask(answer, first, second);
    } else if (frame_is(verb, "permit") && take_field(&body, "receipt", &first) && body.size == 0) {
        obey(answer, first);
    } else {
        return false;
    }
    return true;
}

void program_put_state(frame_answer *answer)
{
    frame_put(answer, " key=");
    frame_put_hex(answer, identity.key, sizeof identity.key);
    frame_put(answer, " acts=");
    frame_put_number(answer, acts);
}

int main(void)
{
    board_init();
    platform_init();
    if (sequester_permit_identity(&identity, device_seed) != SEQUESTER_OK) {
        say("the seed is not random\r\n");
        return 1;
    }
    serve_forever();
}
