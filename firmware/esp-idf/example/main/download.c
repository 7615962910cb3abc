#include "download.h"

#include <stdbool.h>
#include <stdio.h>

#include "esp_crt_bundle.h"
#include "esp_log.h"
#include "sdkconfig.h"

static const char *TAG = "download";

static bool request(download *file)
{
    char url[sizeof CONFIG_UPDATE_URL + 64];
    if (snprintf(url, sizeof url, "%s/%s", CONFIG_UPDATE_URL, file->name) >= (int)sizeof url) {
        return false;
    }
    const esp_http_client_config_t config = {
        .url = url,
        .timeout_ms = 15000,
        .crt_bundle_attach = esp_crt_bundle_attach,
    };
    file->client = esp_http_client_init(&config);
    if (file->client == NULL || esp_http_client_open(file->client, 0) != ESP_OK ||
        esp_http_client_fetch_headers(file->client) < 0) {
        ESP_LOGW(TAG, "%s: no answer", url);
        return false;
    }
    int status = esp_http_client_get_status_code(file->client);
    if (status != 200) {
        ESP_LOGW(TAG, "%s: status %d", url, status);
    }
    return status == 200;
}

int download_read(void *context, uint8_t *buffer, size_t size)
{
    download *file = context;
    if (file->client == NULL && !request(file)) {
        return -1;
    }
    int count = esp_http_client_read(file->client, (char *)buffer, (int)size);
    if (count < 0 || (count == 0 && !esp_http_client_is_complete_data_received(file->client))) {
        ESP_LOGW(TAG, "%s was cut short", file->name);
        return -1;
    }
    return count;
}

void download_close(download *file)
{
    if (file->client != NULL) {
        esp_http_client_cleanup(file->client);
        file->client = NULL;
    }
}

esp_err_t download_whole(const char *name, uint8_t *buffer, size_t capacity, size_t *size)
{
    download file = {.name = name};
    int count = 1;
    for (*size = 0; *size < capacity; *size += (size_t)count) {
        if ((count = download_read(&file, buffer + *size, capacity - *size)) <= 0) {
            break;
        }
    }
    download_close(&file);
    return count == 0 ? ESP_OK : count < 0 ? ESP_ERR_INVALID_RESPONSE : ESP_ERR_INVALID_SIZE;
}
