/* The runner on this machine, over standard input and output. */
#include <stdlib.h>
#include <unistd.h>

#include <sodium.h>

#include "runner.h"

runner_cost runner_measure(void (*call)(void *), void *argument)
{
    call(argument);
    return (runner_cost){0, 0};
}

int main(void)
{
    return sodium_init() < 0 ? EXIT_FAILURE : runner_serve(STDIN_FILENO, STDOUT_FILENO);
}
