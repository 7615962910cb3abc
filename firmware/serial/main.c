/* Answers, on a serial port, whether a receipt authorizes an image. Its state is
 * in RAM, so a reset forgets what was installed and followed. */
#include <string.h>

#include "board.h"
#include "sequester.h"
#include "sequester_pins.h"
#include "serve.h"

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

bool program_answer(frame_answer *answer, frame_text verb, frame_text body)
{
    check_fields fields;
    if (!frame_is(verb, "check") || !parse_check(body, &fields)) {
        return false;
    }
    serve_put_result(answer, decide(&fields));
    return true;
}

void program_put_state(frame_answer *answer)
{
    if (state.has_installed) {
        frame_put(answer, " installed=");
        frame_put_number(answer, state.installed_index);
    }
    if (state.has_followed) {
        frame_put(answer, " followed=");
        frame_put_number(answer, state.followed_size);
    }
}

int main(void)
{
    board_init();
    sequester_state_init(&state);
    serve_forever();
}
