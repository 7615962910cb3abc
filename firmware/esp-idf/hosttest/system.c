/* Runs the example from one boot until it restarts, sleeps or loses power. The
 * working folder is the device: the files ota_0, ota_1, otadata and nvs.*. These
 * variables of the environment set the scene:
 *
 *   SERVER=DIR        the folder of updates
 *   FACTORY_INDEX=N   CONFIG_UPDATE_FACTORY_INDEX
 *   POWER_FAILS_AT=N  at the Nth moment before, within or after a change to flash
 *   CALL_FAILS_AT=N   the Nth call that can fail does
 *   IMAGE_CUT_AT=N    the connection ends after N bytes of the image
 *   BIT_FLIPS_AT=N    flash silently stores the image's byte N wrongly */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "fake_idf.h"

int fake_open_handles;

int main(void)
{
    fake_bootloader();
    app_main();
    return 0;
}

void fake_misuse(const char *condition)
{
    printf("ESP-IDF was misused: it needs %s\n", condition);
    exit(1);
}

void fake_log(const char *tag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%s: ", tag);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

size_t fake_setting(const char *name)
{
    const char *value = getenv(name);
    return value == NULL ? 0 : strtoul(value, NULL, 10);
}

bool fake_call_fails(const char *call)
{
    static size_t calls;
    if (++calls != fake_setting("CALL_FAILS_AT")) {
        return false;
    }
    fake_log("fault", "%s fails", call);
    return true;
}

void fake_power_may_fail(const char *when)
{
    static size_t moments;
    if (++moments == fake_setting("POWER_FAILS_AT")) {
        fake_log("fault", "power fails %s", when);
        exit(0);
    }
}

void esp_restart(void)
{
    REQUIRE(fake_open_handles == 0);
    exit(0);
}

void vTaskDelay(uint32_t ticks)
{
    REQUIRE(ticks > 0);
    esp_restart();
}

const char *esp_err_to_name(esp_err_t code)
{
#define NAME(error) case error: return #error
    switch (code) {
        NAME(ESP_FAIL);
        NAME(ESP_ERR_INVALID_SIZE);
        NAME(ESP_ERR_INVALID_RESPONSE);
        NAME(ESP_ERR_INVALID_CRC);
        NAME(ESP_ERR_NVS_INVALID_LENGTH);
        NAME(ESP_ERR_OTA_VALIDATE_FAILED);
    }
    return "UNKNOWN ERROR";
}

esp_err_t esp_netif_init(void)
{
    return ESP_OK;
}

esp_err_t esp_event_loop_create_default(void)
{
    return ESP_OK;
}

esp_err_t example_connect(void)
{
    return ESP_OK;
}
