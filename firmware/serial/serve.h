/* The loop of a program that answers requests on a serial port. */
#ifndef SERVE_H
#define SERVE_H

#include "frame.h"
#include "sequester.h"

/* The program defines these. program_answer puts the outcome of any request but
 * "status", or puts nothing and returns false for one that it cannot read. */
bool program_answer(frame_answer *answer, frame_text verb, frame_text body);
void program_put_state(frame_answer *answer);

/* Puts "accepted", or "refused" with the result's name. */
void serve_put_result(frame_answer *answer, sequester_result result);

__attribute__((noreturn)) void serve_forever(void);

#endif
