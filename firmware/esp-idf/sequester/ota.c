/* The order of the steps is what makes a power cut harmless:
 *
 *   1. Write the image, but for its head. When the chosen partition does not
 *      boot, the bootloader tries the others, so an image that nothing has
 *      authorized yet must not be a bootable one.
 *   2. Hash the partition, and decide.
 *   3. Store the new state. From here on no earlier entry is accepted.
 *   4. Write the head.
 *   5. Switch the boot partition. */
#include "sequester_ota.h"

#include <string.h>

#include <sodium.h>

#include "esp_ota_ops.h"
#include "ota_state.h"

/* Encrypted flash takes only whole blocks. The next two are multiples of it. */
#define BLOCK_SIZE 16u
#define HEAD_SIZE 32u /* covers the image's header, and so its magic byte */
#define CHUNK_SIZE 512u

typedef struct {
    const esp_partition_t *partition;
    esp_ota_handle_t handle;
    uint8_t head[HEAD_SIZE];
    size_t size; /* with the head */
} staged_image;

static esp_err_t refuse_unless_ok(sequester_result result, sequester_ota_outcome *outcome)
{
    if (result == SEQUESTER_OK) {
        return ESP_OK;
    }
    outcome->refusal = result;
    return ESP_ERR_NOT_ALLOWED;
}

static sequester_result decide(const sequester_ota_request *request, sequester_state *state,
                               const uint8_t digest[SEQUESTER_HASH_SIZE])
{
    const sequester_pins *pins = request->pins;
    sequester_receipt receipt;
    sequester_result result = sequester_accept_image(pins, state, request->receipt, request->receipt_size, digest, &receipt);
    if (result != SEQUESTER_NEEDS_CONSISTENCY || request->consistency == NULL) {
        return result;
    }
    result = sequester_follow(pins, state, request->consistency, request->consistency_size);
    if (result != SEQUESTER_OK) {
        return result;
    }
    return sequester_accept_image(pins, state, request->receipt, request->receipt_size, digest, &receipt);
}

/* Supposes that the image is the one that the receipt names. This spares the
 * flash an erase each time a device asks for an update and there is none. */
static sequester_result rehearse(const sequester_ota_request *request, sequester_state state)
{
    sequester_receipt receipt;
    sequester_result result = sequester_verify(&request->pins->trust, request->receipt, request->receipt_size, &receipt);
    return result == SEQUESTER_OK ? decide(request, &state, receipt.statement.artifact) : result;
}

/* Leaves *filled below size only at the image's end. */
static esp_err_t fill(const sequester_ota_request *request, uint8_t *buffer, size_t size, size_t *filled)
{
    for (*filled = 0; *filled < size;) {
        int count = request->read_image(request->context, buffer + *filled, size - *filled);
        if (count < 0 || (size_t)count > size - *filled) {
            return ESP_ERR_INVALID_RESPONSE;
        }
        if (count == 0) {
            break;
        }
        *filled += (size_t)count;
    }
    return ESP_OK;
}

/* Erases the whole partition, so that nothing is in it but what gets hashed. */
static esp_err_t begin(const sequester_ota_request *request, staged_image *image)
{
    image->partition = esp_ota_get_next_update_partition(NULL);
    if (image->partition == NULL) {
        return ESP_ERR_NOT_FOUND;
    }
    esp_err_t err = fill(request, image->head, HEAD_SIZE, &image->size);
    if (err != ESP_OK) {
        return err;
    }
    return image->size < HEAD_SIZE ? ESP_ERR_INVALID_SIZE : esp_ota_begin(image->partition, OTA_SIZE_UNKNOWN, &image->handle);
}

static esp_err_t write_body(const sequester_ota_request *request, staged_image *image)
{
    uint8_t chunk[CHUNK_SIZE];
    size_t filled;
    do {
        esp_err_t err = fill(request, chunk, sizeof chunk, &filled);
        if (err != ESP_OK || filled == 0) {
            return err;
        }
        size_t padded = (filled + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
        if (padded > image->partition->size - image->size) {
            return ESP_ERR_INVALID_SIZE;
        }
        memset(chunk + filled, 0xff, padded - filled);
        err = esp_ota_write_with_offset(image->handle, chunk, padded, (uint32_t)image->size);
        if (err != ESP_OK) {
            return err;
        }
        image->size += filled;
    } while (filled == sizeof chunk);
    return ESP_OK;
}

/* ESP-IDF may hash in hardware, which can fail, and which only the final call
 * gives back. */
static esp_err_t hash_image(const staged_image *image, uint8_t digest[SEQUESTER_HASH_SIZE])
{
    crypto_hash_sha256_state hash;
    if (crypto_hash_sha256_init(&hash) != 0) {
        return ESP_FAIL;
    }
    esp_err_t err = crypto_hash_sha256_update(&hash, image->head, HEAD_SIZE) == 0 ? ESP_OK : ESP_FAIL;
    for (size_t offset = HEAD_SIZE; err == ESP_OK && offset < image->size; offset += CHUNK_SIZE) {
        uint8_t chunk[CHUNK_SIZE];
        size_t size = image->size - offset < CHUNK_SIZE ? image->size - offset : CHUNK_SIZE;
        err = esp_partition_read(image->partition, offset, chunk, size);
        if (err == ESP_OK && crypto_hash_sha256_update(&hash, chunk, size) != 0) {
            err = ESP_FAIL;
        }
    }
    return crypto_hash_sha256_final(&hash, digest) == 0 ? err : ESP_FAIL;
}

static esp_err_t write_head(const staged_image *image)
{
    uint8_t written[HEAD_SIZE];
    esp_err_t err = esp_ota_write_with_offset(image->handle, image->head, HEAD_SIZE, 0);
    if (err == ESP_OK) {
        err = esp_partition_read(image->partition, 0, written, HEAD_SIZE);
    }
    return err == ESP_OK && memcmp(written, image->head, HEAD_SIZE) != 0 ? ESP_ERR_INVALID_CRC : err;
}

static esp_err_t stage(const sequester_ota_request *request, sequester_state *state, staged_image *image,
                       sequester_ota_outcome *outcome)
{
    uint8_t digest[SEQUESTER_HASH_SIZE];
    esp_err_t err = write_body(request, image);
    if (err == ESP_OK) {
        err = hash_image(image, digest);
    }
    if (err == ESP_OK) {
        err = refuse_unless_ok(decide(request, state, digest), outcome);
    }
    if (err == ESP_OK) {
        err = sequester_ota_store_state(state, image->partition);
    }
    return err == ESP_OK ? write_head(image) : err;
}

esp_err_t sequester_ota_install(const sequester_ota_request *request, sequester_ota_outcome *outcome)
{
    if (request == NULL || request->pins == NULL || request->read_image == NULL || outcome == NULL) {
        return ESP_ERR_INVALID_ARG;
    }
    memset(outcome, 0, sizeof *outcome);

    sequester_state state;
    staged_image image;
    esp_err_t err = sequester_ota_load_state(request, &state);
    if (err == ESP_OK) {
        outcome->followed_size = state.followed_size;
        err = refuse_unless_ok(rehearse(request, state), outcome);
    }
    if (err == ESP_OK) {
        err = begin(request, &image);
    }
    if (err != ESP_OK) {
        return err;
    }

    err = stage(request, &state, &image, outcome);
    if (err != ESP_OK) {
        esp_ota_abort(image.handle);
        return err;
    }
    err = esp_ota_end(image.handle);
    return err == ESP_OK ? esp_ota_set_boot_partition(image.partition) : err;
}
