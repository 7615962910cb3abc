/* Looks for an update now and then, and installs it if its receipt authorizes it. */
#include <stdio.h>

#include <sodium.h>

#include "download.h"
#include "esp_event.h"
#include "esp_log.h"
#include "esp_netif.h"
#include "esp_system.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "nvs_flash.h"
#include "protocol_examples_common.h"
#include "sdkconfig.h"
#include "sequester_ota.h"
#include "sequester_pins.h"

#define FILE_CAPACITY 8192

static const char *TAG = "update";

static esp_err_t update(sequester_ota_outcome *outcome)
{
    static uint8_t receipt[FILE_CAPACITY], consistency[FILE_CAPACITY];
    download image = {.name = "firmware.bin"};
    sequester_ota_request request = {
        .pins = &sequester_pinned,
        .factory_index = CONFIG_UPDATE_FACTORY_INDEX,
        .receipt = receipt,
        .read_image = download_read,
        .context = &image,
    };

    esp_err_t err = download_whole("firmware.bin.tlog-proof", receipt, sizeof receipt, &request.receipt_size);
    if (err == ESP_OK) {
        err = sequester_ota_install(&request, outcome);
    }
    if (err == ESP_ERR_NOT_ALLOWED && outcome->refusal == SEQUESTER_NEEDS_CONSISTENCY) {
        char name[40];
        snprintf(name, sizeof name, "consistency/%llu", (unsigned long long)outcome->followed_size);
        request.consistency = consistency;
        err = download_whole(name, consistency, sizeof consistency, &request.consistency_size);
        if (err == ESP_OK) {
            err = sequester_ota_install(&request, outcome);
        }
    }
    download_close(&image);
    return err;
}

void app_main(void)
{
    /* It is common to erase NVS when this fails. That would forget which image
     * is installed, and let an older one in. */
    esp_err_t err = nvs_flash_init();
    if (err != ESP_OK || sodium_init() < 0) {
        ESP_LOGE(TAG, "no updates without NVS (%s) and libsodium", esp_err_to_name(err));
        return;
    }
    ESP_ERROR_CHECK(esp_netif_init());
    ESP_ERROR_CHECK(esp_event_loop_create_default());
    ESP_ERROR_CHECK(example_connect());

    for (;;) {
        sequester_ota_outcome outcome = {.refusal = SEQUESTER_UNSET};
        err = update(&outcome);
        if (err == ESP_OK) {
            ESP_LOGI(TAG, "accepted; restarting");
            esp_restart();
        } else if (err == ESP_ERR_NOT_ALLOWED) {
            /* "rollback" is also the answer to the receipt of the running image. */
            ESP_LOGI(TAG, "refused: %s", sequester_result_name(outcome.refusal));
        } else {
            ESP_LOGW(TAG, "failed: %s", esp_err_to_name(err));
        }
        vTaskDelay(pdMS_TO_TICKS(CONFIG_UPDATE_INTERVAL_SECONDS * 1000));
    }
}
