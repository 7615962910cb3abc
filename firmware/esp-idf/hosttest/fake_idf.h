/* The part of ESP-IDF that the component and the example use, with its signatures
 * and error numbers. The Makefile gives this file each name that they include. */
#ifndef FAKE_IDF_H
#define FAKE_IDF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONFIG_UPDATE_URL "https://updates.invalid/lamp"
#define CONFIG_UPDATE_INTERVAL_SECONDS 600
#define CONFIG_UPDATE_FACTORY_INDEX fake_setting("FACTORY_INDEX")

typedef int esp_err_t;
#define ESP_OK 0
#define ESP_FAIL (-1)
#define ESP_ERR_INVALID_ARG 0x102
#define ESP_ERR_INVALID_SIZE 0x104
#define ESP_ERR_NOT_FOUND 0x105
#define ESP_ERR_INVALID_RESPONSE 0x108
#define ESP_ERR_INVALID_CRC 0x109
#define ESP_ERR_NOT_ALLOWED 0x10d
#define ESP_ERR_NVS_NOT_FOUND 0x1102
#define ESP_ERR_NVS_INVALID_LENGTH 0x110c
#define ESP_ERR_OTA_VALIDATE_FAILED 0x1503
const char *esp_err_to_name(esp_err_t code);
#define ESP_ERROR_CHECK(call) REQUIRE((call) == ESP_OK)

#define ESP_LOGE fake_log
#define ESP_LOGW fake_log
#define ESP_LOGI fake_log

esp_err_t esp_netif_init(void);
esp_err_t esp_event_loop_create_default(void);
esp_err_t example_connect(void);
__attribute__((noreturn)) void esp_restart(void);
#define pdMS_TO_TICKS(ms) ((uint32_t)(ms) / 10)
void vTaskDelay(uint32_t ticks);
void app_main(void);

typedef struct {
    uint32_t address;
    uint32_t size;
} esp_partition_t;
esp_err_t esp_partition_read(const esp_partition_t *partition, size_t offset, void *buffer, size_t size);

typedef uint32_t esp_ota_handle_t;
#define OTA_SIZE_UNKNOWN 0xffffffff
const esp_partition_t *esp_ota_get_running_partition(void);
const esp_partition_t *esp_ota_get_next_update_partition(const esp_partition_t *start_from);
esp_err_t esp_ota_begin(const esp_partition_t *partition, size_t image_size, esp_ota_handle_t *handle);
esp_err_t esp_ota_write_with_offset(esp_ota_handle_t handle, const void *data, size_t size, uint32_t offset);
esp_err_t esp_ota_end(esp_ota_handle_t handle);
esp_err_t esp_ota_abort(esp_ota_handle_t handle);
esp_err_t esp_ota_set_boot_partition(const esp_partition_t *partition);

typedef uint32_t nvs_handle_t;
typedef enum { NVS_READONLY, NVS_READWRITE } nvs_open_mode_t;
esp_err_t nvs_flash_init(void);
esp_err_t nvs_open(const char *name, nvs_open_mode_t mode, nvs_handle_t *handle);
esp_err_t nvs_get_blob(nvs_handle_t handle, const char *key, void *value, size_t *length);
esp_err_t nvs_set_blob(nvs_handle_t handle, const char *key, const void *value, size_t length);
esp_err_t nvs_commit(nvs_handle_t handle);
void nvs_close(nvs_handle_t handle);

typedef struct esp_http_client *esp_http_client_handle_t;
typedef struct {
    const char *url;
    int timeout_ms;
    esp_err_t (*crt_bundle_attach)(void *conf);
} esp_http_client_config_t;
esp_err_t esp_crt_bundle_attach(void *conf);
esp_http_client_handle_t esp_http_client_init(const esp_http_client_config_t *config);
esp_err_t esp_http_client_open(esp_http_client_handle_t client, int write_len);
int64_t esp_http_client_fetch_headers(esp_http_client_handle_t client);
int esp_http_client_get_status_code(esp_http_client_handle_t client);
int esp_http_client_read(esp_http_client_handle_t client, char *buffer, int len);
bool esp_http_client_is_complete_data_received(esp_http_client_handle_t client);
esp_err_t esp_http_client_cleanup(esp_http_client_handle_t client);

/* ---- What the fakes share; see system.c. ---- */

#define REQUIRE(condition) ((condition) ? (void)0 : fake_misuse(#condition))
__attribute__((noreturn)) void fake_misuse(const char *condition);
__attribute__((format(printf, 2, 3))) void fake_log(const char *tag, const char *format, ...);
size_t fake_setting(const char *name);
bool fake_call_fails(const char *call);
void fake_power_may_fail(const char *when);
void fake_bootloader(void);
extern int fake_open_handles;

#endif
