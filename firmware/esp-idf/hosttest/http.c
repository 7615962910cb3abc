/* Serves the files of a folder, in pieces of an awkward size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "fake_idf.h"

#define PIECE_SIZE 333u

struct esp_http_client {
    FILE *body; /* NULL if not found */
    size_t length, cut_at, sent;
};

esp_err_t esp_crt_bundle_attach(void *conf)
{
    (void)conf;
    return ESP_OK;
}

esp_http_client_handle_t esp_http_client_init(const esp_http_client_config_t *config)
{
    REQUIRE(strncmp(config->url, CONFIG_UPDATE_URL "/", sizeof CONFIG_UPDATE_URL) == 0 && getenv("SERVER") != NULL);
    if (fake_call_fails(__func__)) {
        return NULL;
    }
    const char *name = config->url + sizeof CONFIG_UPDATE_URL;
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("SERVER"), name);

    esp_http_client_handle_t client = calloc(1, sizeof *client);
    REQUIRE(client != NULL);
    struct stat file;
    if (stat(path, &file) == 0) {
        client->body = fopen(path, "rb");
        client->length = client->cut_at = (size_t)file.st_size;
    }
    if (strcmp(name, "firmware.bin") == 0 && fake_setting("IMAGE_CUT_AT") > 0) {
        client->cut_at = fake_setting("IMAGE_CUT_AT");
    }
    fake_open_handles++;
    return client;
}

esp_err_t esp_http_client_open(esp_http_client_handle_t client, int write_len)
{
    REQUIRE(client != NULL && write_len == 0);
    return fake_call_fails(__func__) ? ESP_FAIL : ESP_OK;
}

int64_t esp_http_client_fetch_headers(esp_http_client_handle_t client)
{
    return fake_call_fails(__func__) ? ESP_FAIL : (int64_t)client->length;
}

int esp_http_client_get_status_code(esp_http_client_handle_t client)
{
    return client->body == NULL ? 404 : 200;
}

int esp_http_client_read(esp_http_client_handle_t client, char *buffer, int len)
{
    REQUIRE(client->body != NULL && len > 0);
    if (fake_call_fails(__func__)) {
        return ESP_FAIL;
    }
    size_t size = (size_t)len < PIECE_SIZE ? (size_t)len : PIECE_SIZE;
    size_t left = client->cut_at - client->sent;
    size = fread(buffer, 1, size < left ? size : left, client->body);
    client->sent += size;
    return (int)size;
}

bool esp_http_client_is_complete_data_received(esp_http_client_handle_t client)
{
    return client->sent == client->length;
}

esp_err_t esp_http_client_cleanup(esp_http_client_handle_t client)
{
    if (client->body != NULL) {
        fclose(client->body);
    }
    free(client);
    fake_open_handles--;
    return ESP_OK;
}
