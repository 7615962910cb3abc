/* QEMU's virt board, whose one port is a 16550 UART. */
#include <stdint.h>

#include "board.h"

#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define UART_LINE_STATUS (*(volatile uint8_t *)0x10000005)
#define DATA_READY 0x01
#define TRANSMITTER_EMPTY 0x20

void board_init(void)
{
}

char board_receive(int *port)
{
    while (!(UART_LINE_STATUS & DATA_READY)) {
    }
    *port = BOARD_CONSOLE;
    return (char)UART_DATA;
}

void board_send(int port, const char *text, size_t length)
{
    (void)port;
    for (size_t i = 0; i < length; i++) {
        while (!(UART_LINE_STATUS & TRANSMITTER_EMPTY)) {
        }
        UART_DATA = (uint8_t)text[i];
    }
}
