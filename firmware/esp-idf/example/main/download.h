/* Reads one file of the folder of updates. */
#ifndef DOWNLOAD_H
#define DOWNLOAD_H

#include <stddef.h>
#include <stdint.h>

#include "esp_http_client.h"

/* Set only the name. */
typedef struct {
    const char *name;
    esp_http_client_handle_t client;
} download;

/* Connects on the first call. Returns how many bytes it read, 0 once the whole
 * file has come, or -1. `context` is a download. */
int download_read(void *context, uint8_t *buffer, size_t size);
void download_close(download *file);

/* Reads a whole file, which must be smaller than the buffer. */
esp_err_t download_whole(const char *name, uint8_t *buffer, size_t capacity, size_t *size);

#endif
