/* The ESP32-C3 as its ROM leaves it: UART0 at 115200 baud, and the USB
 * serial-JTAG port enabled. Registers are named as in ESP-IDF. */
#include <stdbool.h>
#include <stdint.h>

#include "board.h"

#define REG(address) (*(volatile uint32_t *)(address))

#define RTC_CNTL_WDTCONFIG0 REG(0x60008090)
#define RTC_CNTL_WDTWPROTECT REG(0x600080a8)
#define RTC_CNTL_SWD_CONF REG(0x600080ac)
#define RTC_CNTL_SWD_WPROTECT REG(0x600080b0)
#define RTC_CNTL_WDT_EN (1u << 31)
#define RTC_CNTL_WDT_FLASHBOOT_MOD_EN (1u << 12)
#define RTC_CNTL_SWD_AUTO_FEED_EN (1u << 31)

#define TIMG_WDTCONFIG0(group) REG(0x6001f048 + 0x1000 * (group))
#define TIMG_WDTWPROTECT(group) REG(0x6001f064 + 0x1000 * (group))
#define TIMG_WDT_EN (1u << 31)
#define TIMG_WDT_CONF_UPDATE_EN (1u << 22)
#define TIMG_WDT_FLASHBOOT_MOD_EN (1u << 14)

#define WDT_WKEY 0x50d83aa1u
#define SWD_WKEY 0x8f1d312au

#define UART_FIFO REG(0x60000000)
#define UART_STATUS REG(0x6000001c)
#define UART_RXFIFO_CNT (UART_STATUS & 0x3ff)
#define UART_TXFIFO_CNT (UART_STATUS >> 16 & 0x3ff)
#define UART_FIFO_LEN 128

#define USB_EP1 REG(0x60043000)
#define USB_EP1_CONF REG(0x60043004)
#define USB_WR_DONE (1u << 0)
#define USB_IN_EP_DATA_FREE (1u << 1)
#define USB_OUT_EP_DATA_AVAIL (1u << 2)

/* Some tenths of a second at the ROM's clock rate. */
#define USB_PATIENCE 1000000

enum { PORT_UART = BOARD_CONSOLE, PORT_USB };

/* In flash-boot mode a watchdog runs even while its enable bit is clear. The
 * super watchdog is told to feed itself. */
void board_init(void)
{
    RTC_CNTL_WDTWPROTECT = WDT_WKEY;
    RTC_CNTL_WDTCONFIG0 &= ~(RTC_CNTL_WDT_EN | RTC_CNTL_WDT_FLASHBOOT_MOD_EN);
    RTC_CNTL_WDTWPROTECT = 0;

    RTC_CNTL_SWD_WPROTECT = SWD_WKEY;
    RTC_CNTL_SWD_CONF |= RTC_CNTL_SWD_AUTO_FEED_EN;
    RTC_CNTL_SWD_WPROTECT = 0;

    for (uintptr_t group = 0; group < 2; group++) {
        TIMG_WDTWPROTECT(group) = WDT_WKEY;
        TIMG_WDTCONFIG0(group) &= ~(TIMG_WDT_EN | TIMG_WDT_FLASHBOOT_MOD_EN);
        TIMG_WDTCONFIG0(group) |= TIMG_WDT_CONF_UPDATE_EN;
        TIMG_WDTWPROTECT(group) = 0;
    }
}

char board_receive(int *port)
{
    for (;;) {
        if (UART_RXFIFO_CNT > 0) {
            *port = PORT_UART;
            return (char)UART_FIFO;
        }
        if (USB_EP1_CONF & USB_OUT_EP_DATA_AVAIL) {
            *port = PORT_USB;
            return (char)USB_EP1;
        }
    }
}

static void uart_send(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        while (UART_TXFIFO_CNT >= UART_FIFO_LEN - 1) {
        }
        UART_FIFO = (uint8_t)text[i];
    }
}

/* The buffer empties only while a host has the port open. */
static bool usb_wait_for_room(void)
{
    for (uint32_t i = 0; i < USB_PATIENCE; i++) {
        if (USB_EP1_CONF & USB_IN_EP_DATA_FREE) {
            return true;
        }
    }
    return false;
}

static void usb_send(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (!usb_wait_for_room()) {
            return;
        }
        USB_EP1 = (uint8_t)text[i];
    }
    /* A full packet leaves by itself, and the host then waits for a shorter one. */
    if (usb_wait_for_room()) {
        USB_EP1_CONF = USB_WR_DONE;
    }
}

void board_send(int port, const char *text, size_t length)
{
    if (port == PORT_USB) {
        usb_send(text, length);
    } else {
        uart_send(text, length);
    }
}
