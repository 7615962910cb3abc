/* Two partitions of encrypted NOR flash, the bootloader, and the OTA calls.
 *
 * An image here is the byte 0xe9, three of padding, its length in four, a label
 * in 24, anything, and the SHA-256 of all that. As with a real one, anybody can
 * make one that boots. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sodium.h>

#include "fake_idf.h"

#define PARTITION_SIZE 16384u
#define HANDLE 7u

static const esp_partition_t partitions[2] = {{0x10000, PARTITION_SIZE}, {0x1c0000, PARTITION_SIZE}};
static uint8_t *contents[2], *chosen;
static int running;
static bool writing;

static uint8_t *map(const char *name, size_t size)
{
    int file = open(name, O_RDWR | O_CREAT, 0600);
    REQUIRE(file >= 0 && ftruncate(file, (off_t)size) == 0);
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(mapped != MAP_FAILED);
    return mapped;
}

static bool boots(int slot)
{
    const uint8_t *image = contents[slot];
    uint8_t digest[crypto_hash_sha256_BYTES];
    size_t size = (size_t)(image[4] | image[5] << 8);
    if (image[0] != 0xe9 || size < 32 + sizeof digest || size > PARTITION_SIZE) {
        return false;
    }
    crypto_hash_sha256(digest, image, size - sizeof digest);
    return memcmp(digest, image + size - sizeof digest, sizeof digest) == 0;
}

void fake_bootloader(void)
{
    contents[0] = map("ota_0", PARTITION_SIZE);
    contents[1] = map("ota_1", PARTITION_SIZE);
    chosen = map("otadata", 1);
    running = boots(*chosen) ? *chosen : !*chosen;
    REQUIRE(boots(running));
    fake_log("boot", "running %.24s", (const char *)contents[running] + 8);
    if (boots(!running)) {
        fake_log("boot", "could fall back on %.24s", (const char *)contents[!running] + 8);
    }
}

const esp_partition_t *esp_ota_get_running_partition(void)
{
    return &partitions[running];
}

const esp_partition_t *esp_ota_get_next_update_partition(const esp_partition_t *start_from)
{
    REQUIRE(start_from == NULL);
    return &partitions[!running];
}

esp_err_t esp_partition_read(const esp_partition_t *partition, size_t offset, void *buffer, size_t size)
{
    REQUIRE(offset + size <= partition->size);
    if (fake_call_fails(__func__)) {
        return ESP_FAIL;
    }
    memcpy(buffer, contents[partition - partitions] + offset, size);
    return ESP_OK;
}

esp_err_t esp_ota_begin(const esp_partition_t *partition, size_t image_size, esp_ota_handle_t *handle)
{
    REQUIRE(partition == &partitions[!running] && image_size == OTA_SIZE_UNKNOWN && !writing);
    if (fake_call_fails(__func__)) {
        return ESP_FAIL;
    }
    fake_log("flash", "erasing");
    fake_power_may_fail("before the erase");
    memset(contents[!running], 0xff, 512);
    fake_power_may_fail("within the erase");
    memset(contents[!running], 0xff, PARTITION_SIZE);
    writing = true;
    fake_open_handles++;
    *handle = HANDLE;
    return ESP_OK;
}

esp_err_t esp_ota_write_with_offset(esp_ota_handle_t handle, const void *data, size_t size, uint32_t offset)
{
    REQUIRE(writing && handle == HANDLE && offset + size <= PARTITION_SIZE && offset % 16 == 0 && size % 16 == 0);
    if (fake_call_fails(__func__)) {
        return ESP_FAIL;
    }
    size_t flipped = fake_setting("BIT_FLIPS_AT");
    for (size_t i = 0; i < size; i++) {
        if (i == 0 || i == size / 2) {
            fake_power_may_fail(i == 0 ? "before a write" : "within a write");
        }
        uint8_t *cell = contents[!running] + offset + i;
        REQUIRE(*cell == 0xff);
        *cell = ((const uint8_t *)data)[i] ^ (flipped > 0 && offset + i == flipped);
    }
    return ESP_OK;
}

esp_err_t esp_ota_abort(esp_ota_handle_t handle)
{
    REQUIRE(writing && handle == HANDLE);
    writing = false;
    fake_open_handles--;
    return ESP_OK;
}

esp_err_t esp_ota_end(esp_ota_handle_t handle)
{
    esp_ota_abort(handle);
    return !fake_call_fails(__func__) && boots(!running) ? ESP_OK : ESP_ERR_OTA_VALIDATE_FAILED;
}

esp_err_t esp_ota_set_boot_partition(const esp_partition_t *partition)
{
    int slot = (int)(partition - partitions);
    if (fake_call_fails(__func__) || !boots(slot)) {
        return ESP_ERR_OTA_VALIDATE_FAILED;
    }
    fake_power_may_fail("before the switch");
    *chosen = (uint8_t)slot;
    fake_power_may_fail("after the switch");
    return ESP_OK;
}
