/* Answers, on a serial port, whether a receipt authorizes an image. Its state is
 * in RAM, so a reset forgets what was installed and followed. */
#include <string.h>

#include "board.h"
#include "frame.h"
#include "sequester.h"
#include "sequester_pins.h"

typedef struct {
    frame_text receipt, artifact, consistency; /* .at is NULL where absent */
} check_fields;

static sequester_state state;

static bool parse_check(frame_text body, check_fields *fields)
{
    memset(fields, 0, sizeof *fields);
    while (body.size > 0) {
        frame_text value = frame_cut(&body, ' ');
        frame_text name = frame_cut(&value, '=');
        frame_text *field = frame_is(name, "receipt")       ? &fields->receipt
                            : frame_is(name, "artifact")    ? &fields->artifact
                            : frame_is(name, "consistency") ? &fields->consistency
                                                            : NULL;
        if (field == NULL || field->at != NULL || !frame_unhex(&value)) {
            return false;
        }
        *field = value;
    }
    return fields->receipt.at != NULL && (fields->artifact.at == NULL || fields->artifact.size == SEQUESTER_HASH_SIZE);
}

/* The state moves only if an image was named and everything holds. With none
 * named, the question is about whichever image the receipt is for. */
static sequester_result decide(const check_fields *fields)
{
    const sequester_pins *pins = &sequester_pinned;
    const uint8_t *file = (const uint8_t *)fields->receipt.at;
    size_t size = fields->receipt.size;
    sequester_state next = state;
    sequester_receipt receipt;
    sequester_result result;
    uint8_t image[SEQUESTER_HASH_SIZE];

    if (fields->artifact.at != NULL) {
        memcpy(image, fields->artifact.at, sizeof image);
    } else if ((result = sequester_verify(&pins->trust, file, size, &receipt)) == SEQUESTER_OK) {
        memcpy(image, receipt.statement.artifact, sizeof image);
    } else {
        return result;
    }

    result = sequester_accept_image(pins, &next, file, size, image, &receipt);
    if (result == SEQUESTER_NEEDS_CONSISTENCY && fields->consistency.at != NULL) {
        result = sequester_follow(pins, &next, (const uint8_t *)fields->consistency.at, fields->consistency.size);
        if (result == SEQUESTER_OK) {
            result = sequester_accept_image(pins, &next, file, size, image, &receipt);
        }
    }
    if (result == SEQUESTER_OK && fields->artifact.at != NULL) {
        state = next;
    }
    return result;
}

static void put_outcome(frame_answer *answer, const frame_request *request)
{
    if (request->error != NULL) {
        frame_put(answer, " error reason=");
        frame_put(answer, request->error);
        return;
    }
    frame_text body = request->body;
    frame_text verb = frame_cut(&body, ' ');
    check_fields fields;
    if (frame_is(verb, "status") && body.size == 0) {
        frame_put(answer, " ready");
    } else if (frame_is(verb, "check") && parse_check(body, &fields)) {
        sequester_result result = decide(&fields);
        if (result == SEQUESTER_OK) {
            frame_put(answer, " accepted");
        } else {
            frame_put(answer, " refused reason=");
            frame_put(answer, sequester_result_name(result));
        }
    } else {
        frame_put(answer, " error reason=bad-request");
    }
}

static void respond(frame_answer *answer, const frame_request *request)
{
    frame_begin(answer, request);
    put_outcome(answer, request);
    if (state.has_installed) {
        frame_put(answer, " installed=");
        frame_put_number(answer, state.installed_index);
    }
    if (state.has_followed) {
        frame_put(answer, " followed=");
        frame_put_number(answer, state.followed_size);
    }
    frame_end(answer);
}

/* A sender that missed an answer asks again. It must get the same one, and not
 * hear that the image it has just installed is a rollback. */
static const frame_answer *answer_to(const frame_request *request)
{
    static frame_request last;
    static frame_answer last_answer, error;

    if (request->error != NULL) {
        respond(&error, request);
        return &error;
    }
    if (request->checksum != last.checksum || memcmp(request->id, last.id, FRAME_ID_SIZE) != 0) {
        last = *request;
        respond(&last_answer, request);
    }
    return &last_answer;
}

int main(void)
{
    board_init();
    sequester_state_init(&state);
    for (;;) {
        frame_request request;
        frame_receive(&request);
        const frame_answer *answer = answer_to(&request);
        board_send(request.port, answer->text, answer->size);
    }
}
