/* Calls the library on request, so that Go tests can drive every build of it.
 * internal/testkit/cverifier writes the requests and reads the answers. */
#ifndef RUNNER_H
#define RUNNER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RUNNER_ANSWER_SIZE 548u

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
