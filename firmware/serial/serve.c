#include "serve.h"

#include <string.h>

#include "board.h"

void serve_put_result(frame_answer *answer, sequester_result result)
{
    if (result == SEQUESTER_OK) {
        frame_put(answer, " accepted");
    } else {
        frame_put(answer, " refused reason=");
        frame_put(answer, sequester_result_name(result));
    }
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
    if (frame_is(verb, "status") && body.size == 0) {
        frame_put(answer, " ready");
    } else if (!program_answer(answer, verb, body)) {
        frame_put(answer, " error reason=bad-request");
    }
}

static void respond(frame_answer *answer, const frame_request *request)
{
    frame_begin(answer, request);
    put_outcome(answer, request);
    program_put_state(answer);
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

void serve_forever(void)
{
    for (;;) {
        frame_request request;
        frame_receive(&request);
        const frame_answer *answer = answer_to(&request);
        board_send(request.port, answer->text, answer->size);
    }
}
