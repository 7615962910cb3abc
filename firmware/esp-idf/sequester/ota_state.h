/* Keeps a device's sequester_state in NVS. */
#ifndef SEQUESTER_OTA_STATE_H
#define SEQUESTER_OTA_STATE_H

#include "esp_partition.h"
#include "sequester_ota.h"

esp_err_t sequester_ota_load_state(const sequester_ota_request *request, sequester_state *state);

/* Records, all or nothing, that `state` names the image in `partition`. */
esp_err_t sequester_ota_store_state(const sequester_state *state, const esp_partition_t *partition);

#endif
