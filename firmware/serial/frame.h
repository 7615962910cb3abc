/* The framing of the serial protocol, which docs/devices.md specifies. */
#ifndef FRAME_H
#define FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRAME_MAX_REQUEST 65536u /* between its ">" and its line feed */
#define FRAME_ID_SIZE 8u
#ifndef FRAME_MAX_ANSWER
#define FRAME_MAX_ANSWER 192u /* a program that says more sets it */
#endif

typedef struct {
    char *at;
    size_t size;
} frame_text;

typedef struct {
    int port;
    char id[FRAME_ID_SIZE];
    uint32_t checksum;
    const char *error; /* why the body cannot be read, or NULL */
    frame_text body;   /* valid until the next request */
} frame_request;

typedef struct {
    char text[FRAME_MAX_ANSWER];
    size_t size;
} frame_answer;

/* Waits for a line that begins like a request, and skips everything else. */
void frame_receive(frame_request *request);

/* Takes from *text what comes before the separator, or all of it. */
frame_text frame_cut(frame_text *text, char separator);
bool frame_is(frame_text text, const char *word);
/* Turns lower-case hex into bytes, in place. */
bool frame_unhex(frame_text *text);

void frame_begin(frame_answer *answer, const frame_request *request);
void frame_put(frame_answer *answer, const char *text);
void frame_put_hex(frame_answer *answer, const uint8_t *bytes, size_t size);
void frame_put_number(frame_answer *answer, uint64_t number);
void frame_end(frame_answer *answer);

#endif
