/* The test runner on QEMU's RISC-V board, where it counts what each call costs.
 * It reaches the files "requests" and "answers" by semihosting. */
#include <fcntl.h>
#include <stdlib.h>

#include "../test/runner/runner.h"

#define PAINT UINT32_C(0xC5A3917E)
#define PAINTED_WORDS 4096u

/* Exact under QEMU's -icount. The ESP32-C3 does not have this counter. */
static uint32_t instructions_retired(void)
{
    uint32_t count;
    __asm__ volatile("csrr %0, minstret" : "=r"(count) : : "memory");
    return count;
}

runner_cost runner_measure(void (*call)(void *), void *argument)
{
    volatile uint32_t *top;
    __asm__ volatile("mv %0, sp" : "=r"(top));
    volatile uint32_t *deepest = top - PAINTED_WORDS;
    for (volatile uint32_t *word = deepest; word < top; word++) {
        *word = PAINT;
    }

    uint32_t start = instructions_retired();
    call(argument);
    uint32_t instructions = instructions_retired() - start;

    while (deepest < top && *deepest == PAINT) {
        deepest++;
    }
    return (runner_cost){instructions, (uint32_t)(top - deepest) * sizeof *top};
}

int main(void)
{
    int input = open("requests", O_RDONLY), output = open("answers", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    exit(input < 0 || output < 0 ? EXIT_FAILURE : runner_serve(input, output));
}
