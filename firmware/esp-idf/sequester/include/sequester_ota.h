/* Installs an over-the-air image only with a receipt that authorizes it. */
#ifndef SEQUESTER_OTA_H
#define SEQUESTER_OTA_H

#include "esp_err.h"
#include "sequester.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Use a designated initializer: later versions may add fields whose zero value
 * changes nothing. */
typedef struct {
    const sequester_pins *pins;

    /* While NVS holds no state, the running image counts as this entry of the
     * first active log. With 0, such a device takes any image ever released. */
    uint64_t factory_index;

    const uint8_t *receipt;
    size_t receipt_size;

    /* Optional, and read only if the receipt's checkpoint is past the followed one. */
    const uint8_t *consistency;
    size_t consistency_size;

    /* Gives the next 1 to `size` bytes of the image and returns their number, 0
     * at its end, or a negative number on failure. It is not called, and flash is
     * not touched, unless the receipt would do for some image. */
    int (*read_image)(void *context, uint8_t *buffer, size_t size);
    void *context;
} sequester_ota_request;

typedef struct {
    /* Why the answer was ESP_ERR_NOT_ALLOWED, and otherwise SEQUESTER_UNSET. */
    sequester_result refusal;
    /* The size from which SEQUESTER_NEEDS_CONSISTENCY wants a proof. */
    uint64_t followed_size;
} sequester_ota_outcome;

/* Writes the image to the spare partition and, if the receipt authorizes what
 * the partition then holds, makes it the one to boot. Returns:
 *
 *   ESP_OK                    restart to run the image
 *   ESP_ERR_NOT_ALLOWED       refused; see outcome->refusal
 *   ESP_ERR_INVALID_RESPONSE  read_image failed
 *   ESP_ERR_INVALID_SIZE      the image cannot be one, or does not fit
 *   another error             of NVS or flash
 *
 * After any failure or power cut, the same request can be made again. Call
 * nvs_flash_init() and sodium_init() first. Call this from one task at a time,
 * with 8 KB of stack to spare, or what read_image needs and 2 KB if that is more. */
SEQUESTER_MUST_USE esp_err_t sequester_ota_install(const sequester_ota_request *request, sequester_ota_outcome *outcome);

#ifdef __cplusplus
}
#endif

#endif
