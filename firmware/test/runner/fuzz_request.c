/* libFuzzer on the whole API: files, pins and state. */
#include "runner.h"

runner_cost runner_measure(void (*call)(void *), void *argument)
{
    call(argument);
    return (runner_cost){0, 0};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t answer[RUNNER_ANSWER_SIZE];
    runner_answer(data, size, answer);
    return 0;
}
