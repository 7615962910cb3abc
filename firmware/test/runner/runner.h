/* Calls the library on request, so that Go tests can drive every build of it.
 * internal/testkit/cverifier writes the requests and reads the answers. */
#ifndef RUNNER_H
#define RUNNER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RUNNER_ANSWER_SIZE 845u

enum { VERIFY, VERIFY_CONSISTENCY, ACCEPT_IMAGE, FOLLOW, PERMIT_PAIR, PERMIT_ASK, PERMIT_ACCEPT, OPERATIONS };
enum {
    NO_MISUSE, NULL_PINS, NULL_STATE, NULL_FILE, NULL_IMAGE, NULL_OUTPUT,
    NULL_LOGS, NULL_WITNESSES, NULL_GROUPS, NULL_POLICIES, IMAGE_IN_OUTPUT,
    NULL_IDENTITY, DAMAGED_IDENTITY, NULL_SCOPE, MISUSES
};

typedef struct {
    uint32_t instructions;
    uint32_t stack_bytes;
} runner_cost;

/* Each platform has its own. One that cannot count returns zeros. */
runner_cost runner_measure(void (*call)(void *), void *argument);

/* Returns false for a malformed request, and aborts if the library breaks a
 * promise about its outputs. */
bool runner_answer(const uint8_t *request, size_t size, uint8_t answer[RUNNER_ANSWER_SIZE]);

/* Answers length-prefixed requests until the input ends. Returns an exit status. */
int runner_serve(int input, int output);

#endif
