#include "ota_state.h"

#include <string.h>

#include "esp_ota_ops.h"
#include "nvs.h"

#define NAMESPACE "sequester"
#define KEY "state"

/* One blob, as NVS replaces one value atomically, but not two. */
typedef struct {
    sequester_state state; /* begins with the format's version */
    uint64_t partition_address;
} record;

static esp_err_t read_record(record *stored)
{
    nvs_handle_t nvs;
    esp_err_t err = nvs_open(NAMESPACE, NVS_READONLY, &nvs);
    if (err != ESP_OK) {
        return err;
    }
    size_t size = sizeof *stored;
    err = nvs_get_blob(nvs, KEY, stored, &size);
    nvs_close(nvs);
    return err == ESP_OK && size != sizeof *stored ? ESP_ERR_NVS_INVALID_LENGTH : err;
}

static void factory_state(const sequester_ota_request *request, sequester_state *state)
{
    const sequester_trust *trust = &request->pins->trust;
    sequester_state_init(state);
    if (request->factory_index > 0 && trust->log_count > 0) {
        /* An active log after the first is a spare. Counting from that one would
         * make every release of the log in use a rollback. */
        size_t log = 0;
        while (log < trust->log_count - 1 && trust->logs[log].status != SEQUESTER_LOG_ACTIVE) {
            log++;
        }
        state->has_installed = 1;
        state->installed_index = request->factory_index;
        memcpy(state->installed_log, trust->logs[log].key, SEQUESTER_KEY_SIZE);
    }
}

esp_err_t sequester_ota_load_state(const sequester_ota_request *request, sequester_state *state)
{
    record stored;
    esp_err_t err = read_record(&stored);
    if (err == ESP_ERR_NVS_NOT_FOUND) {
        factory_state(request, state);
        return ESP_OK;
    }
    if (err != ESP_OK) {
        return err;
    }
    /* The record is written before the switch. If its image is not the one that
     * runs, the switch did not happen or the image did not boot. That entry may
     * then be installed again, but still no earlier one. */
    *state = stored.state;
    if (stored.partition_address != esp_ota_get_running_partition()->address && state->installed_index > 0) {
        state->installed_index--;
    }
    return ESP_OK;
}

esp_err_t sequester_ota_store_state(const sequester_state *state, const esp_partition_t *partition)
{
    const record stored = {*state, partition->address};
    nvs_handle_t nvs;
    esp_err_t err = nvs_open(NAMESPACE, NVS_READWRITE, &nvs);
    if (err != ESP_OK) {
        return err;
    }
    err = nvs_set_blob(nvs, KEY, &stored, sizeof stored);
    if (err == ESP_OK) {
        err = nvs_commit(nvs);
    }
    nvs_close(nvs);
    return err;
}
