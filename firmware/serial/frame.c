#include "frame.h"

#include <string.h>

#include "board.h"

#define CHECKSUM_SIZE 8u

static const char hex_digits[] = "0123456789abcdef";
static char line[FRAME_MAX_REQUEST];

/* The CRC-32 of zlib and Ethernet. It catches a noisy line, not an attacker. */
static uint32_t checksum_of(const char *text, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= (uint8_t)text[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320u : 0);
        }
    }
    return ~crc;
}

static void spell_checksum(char text[CHECKSUM_SIZE], uint32_t checksum)
{
    for (size_t i = CHECKSUM_SIZE; i > 0; i--, checksum >>= 4) {
        text[i - 1] = hex_digits[checksum & 15];
    }
}

static int hex_value(char c)
{
    if (c >= '0' && c <= '9') {
        return c - '0';
    }
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static bool is_id(frame_text text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (hex_value(text.at[i]) < 0) {
            return false;
        }
    }
    return text.size == FRAME_ID_SIZE;
}

/* Every ">" starts afresh and claims the buffer for its port, so a sender that
 * stopped halfway holds nobody up. Returns false if the line did not fit. */
static bool receive_line(int *owner, size_t *size)
{
    bool started = false, fits = true;
    for (;;) {
        int port;
        char c = board_receive(&port);
        if (c == '>') {
            started = fits = true;
            *owner = port;
            *size = 0;
        } else if (!started || port != *owner) {
            continue;
        } else if (c == '\n' || c == '\r') {
            return fits;
        } else if (*size == sizeof line) {
            fits = false;
        } else {
            line[(*size)++] = c;
        }
    }
}

/* Checks the " CRC" that ends the body, and takes it off. */
static bool take_checksum(frame_request *request, size_t line_size)
{
    char expected[CHECKSUM_SIZE];
    if (request->body.size <= CHECKSUM_SIZE) {
        return false;
    }
    size_t covered = line_size - CHECKSUM_SIZE - 1;
    request->body.size -= CHECKSUM_SIZE + 1;
    request->checksum = checksum_of(line, covered);
    spell_checksum(expected, request->checksum);
    return line[covered] == ' ' && memcmp(line + covered + 1, expected, CHECKSUM_SIZE) == 0;
}

void frame_receive(frame_request *request)
{
    for (;;) {
        size_t size = 0;
        bool fits = receive_line(&request->port, &size);
        request->body = (frame_text){line, size};
        frame_text version = frame_cut(&request->body, ' ');
        frame_text protocol = frame_cut(&version, '/');
        frame_text id = frame_cut(&request->body, ' ');
        if (!frame_is(protocol, "sequester") || !is_id(id)) {
            continue;
        }
        memcpy(request->id, id.at, FRAME_ID_SIZE);
        if (!fits) {
            request->error = "too-long";
        } else if (!take_checksum(request, size)) {
            request->error = "damaged";
        } else if (!frame_is(version, "1")) {
            request->error = "unknown-version";
        } else {
            request->error = NULL;
        }
        return;
    }
}

frame_text frame_cut(frame_text *text, char separator)
{
    frame_text word = {text->at, 0};
    while (word.size < text->size && word.at[word.size] != separator) {
        word.size++;
    }
    size_t taken = word.size < text->size ? word.size + 1 : word.size;
    text->at += taken;
    text->size -= taken;
    return word;
}

bool frame_is(frame_text text, const char *word)
{
    return text.size == strlen(word) && memcmp(text.at, word, text.size) == 0;
}

bool frame_unhex(frame_text *text)
{
    if (text->size % 2 != 0) {
        return false;
    }
    text->size /= 2;
    for (size_t i = 0; i < text->size; i++) {
        int high = hex_value(text->at[2 * i]), low = hex_value(text->at[2 * i + 1]);
        if (high < 0 || low < 0) {
            return false;
        }
        text->at[i] = (char)(high << 4 | low);
    }
    return true;
}

/* The buffer holds the longest answer. One that overran it would lose its end,
 * and so be taken for noise. */
static void put(frame_answer *answer, const char *text, size_t size)
{
    for (size_t i = 0; i < size && answer->size < sizeof answer->text; i++) {
        answer->text[answer->size++] = text[i];
    }
}

void frame_begin(frame_answer *answer, const frame_request *request)
{
    answer->size = 0;
    frame_put(answer, "<sequester/1 ");
    put(answer, request->id, FRAME_ID_SIZE);
}

void frame_put(frame_answer *answer, const char *text)
{
    put(answer, text, strlen(text));
}

void frame_put_hex(frame_answer *answer, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        put(answer, &hex_digits[bytes[i] >> 4], 1);
        put(answer, &hex_digits[bytes[i] & 15], 1);
    }
}

/* Doubles a decimal number once for each bit: 64-bit division would cost a
 * kilobyte of library code. */
void frame_put_number(frame_answer *answer, uint64_t number)
{
    uint8_t digits[20] = {0}; /* lowest first */
    for (int bit = 0; bit < 64; bit++, number <<= 1) {
        unsigned carry = (unsigned)(number >> 63);
        for (size_t i = 0; i < sizeof digits; i++) {
            carry += 2u * digits[i];
            digits[i] = (uint8_t)(carry % 10);
            carry /= 10;
        }
    }
    size_t count = sizeof digits;
    while (count > 1 && digits[count - 1] == 0) {
        count--;
    }
    while (count > 0) {
        put(answer, &hex_digits[digits[--count]], 1);
    }
}

void frame_end(frame_answer *answer)
{
    char checksum[CHECKSUM_SIZE];
    spell_checksum(checksum, checksum_of(answer->text + 1, answer->size - 1));
    frame_put(answer, " ");
    put(answer, checksum, sizeof checksum);
    frame_put(answer, "\r\n");
}
