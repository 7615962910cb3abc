#include <stdlib.h>
#include <unistd.h>

#include "runner.h"

static bool read_all(int input, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(input, (uint8_t *)buffer + done, size - done);
        if (count <= 0) {
            return false;
        }
        done += (size_t)count;
    }
    return true;
}

int runner_serve(int input, int output)
{
    for (uint32_t size; read_all(input, &size, sizeof size);) {
        uint8_t *request = malloc(size), answer[RUNNER_ANSWER_SIZE];
        bool answered = request != NULL && read_all(input, request, size) && runner_answer(request, size, answer) &&
                        write(output, answer, sizeof answer) == (ssize_t)sizeof answer;
        free(request);
        if (!answered) {
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
