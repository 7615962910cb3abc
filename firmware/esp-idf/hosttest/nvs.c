/* NVS at the least that it promises: a value is replaced whole, by the time that
 * nvs_commit returns. Each is the file nvs.NAMESPACE.KEY. */
#include <stdio.h>
#include <string.h>

#include "fake_idf.h"

#define MAX_NAME 15

static bool initialized;
static const char *open_namespace;
static nvs_open_mode_t open_mode;
static char uncommitted[48];

static void name_file(char file[48], nvs_handle_t handle, const char *key)
{
    REQUIRE(handle == 1 && open_namespace != NULL && strlen(key) <= MAX_NAME);
    snprintf(file, 48, "nvs.%s.%s", open_namespace, key);
}

esp_err_t nvs_flash_init(void)
{
    initialized = !fake_call_fails(__func__);
    return initialized ? ESP_OK : ESP_FAIL;
}

esp_err_t nvs_open(const char *name, nvs_open_mode_t mode, nvs_handle_t *handle)
{
    REQUIRE(initialized && open_namespace == NULL && strlen(name) <= MAX_NAME);
    if (fake_call_fails(__func__)) {
        return ESP_FAIL;
    }
    open_namespace = name;
    open_mode = mode;
    fake_open_handles++;
    *handle = 1;
    return ESP_OK;
}

esp_err_t nvs_get_blob(nvs_handle_t handle, const char *key, void *value, size_t *length)
{
    char name[48];
    name_file(name, handle, key);
    if (fake_call_fails(__func__)) {
        return ESP_FAIL;
    }
    FILE *file = fopen(name, "rb");
    if (file == NULL) {
        return ESP_ERR_NVS_NOT_FOUND;
    }
    *length = fread(value, 1, *length, file);
    bool whole = fgetc(file) == EOF;
    fclose(file);
    return whole ? ESP_OK : ESP_ERR_NVS_INVALID_LENGTH;
}

esp_err_t nvs_set_blob(nvs_handle_t handle, const char *key, const void *value, size_t length)
{
    REQUIRE(open_mode == NVS_READWRITE);
    if (fake_call_fails(__func__)) {
        return ESP_FAIL;
    }
    name_file(uncommitted, handle, key);
    FILE *file = fopen("uncommitted", "wb");
    REQUIRE(file != NULL && fwrite(value, length, 1, file) == 1 && fclose(file) == 0);
    return ESP_OK;
}

esp_err_t nvs_commit(nvs_handle_t handle)
{
    REQUIRE(handle == 1);
    if (fake_call_fails(__func__)) {
        return ESP_FAIL;
    }
    fake_power_may_fail("before the state is stored");
    REQUIRE(rename("uncommitted", uncommitted) == 0);
    fake_power_may_fail("after the state is stored");
    return ESP_OK;
}

void nvs_close(nvs_handle_t handle)
{
    REQUIRE(handle == 1 && open_namespace != NULL);
    open_namespace = NULL;
    fake_open_handles--;
}
