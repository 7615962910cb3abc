/* All that the serial program needs from a board. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>

/* The port of the first UART. */
#define BOARD_CONSOLE 0

void board_init(void);

/* Waits for a byte on any serial port, and says which port it came from. */
char board_receive(int *port);

/* Sends text, or drops it if nothing collects it from that port. */
void board_send(int port, const char *text, size_t length);

#endif
