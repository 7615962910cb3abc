/* Bounded reading of text. Every value has one accepted spelling. */
#include <string.h>

#include "internal.h"

sq_text sq_string(const char *string)
{
    return (sq_text){(const uint8_t *)string, strlen(string)};
}

bool sq_equal(sq_text a, sq_text b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

bool sq_before(sq_text a, sq_text b)
{
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order < 0 || (order == 0 && a.size < b.size);
}

static void advance(sq_text *rest, size_t count)
{
    rest->data += count;
    rest->size -= count;
}

bool sq_skip(sq_text *rest, const char *prefix)
{
    size_t size = strlen(prefix);
    if (rest->size < size || memcmp(rest->data, prefix, size) != 0) {
        return false;
    }
    advance(rest, size);
    return true;
}

bool sq_cut(sq_text *rest, char separator, sq_text *before)
{
    const uint8_t *found = memchr(rest->data, separator, rest->size);
    if (found == NULL) {
        return false;
    }
    *before = (sq_text){rest->data, (size_t)(found - rest->data)};
    advance(rest, before->size + 1);
    return true;
}

bool sq_line(sq_text *rest, const char *prefix, sq_text *value)
{
    return sq_skip(rest, prefix) && sq_cut(rest, '\n', value);
}

bool sq_decimal(sq_text text, uint64_t *number)
{
    if (text.size == 0 || (text.size > 1 && text.data[0] == '0')) {
        return false;
    }
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9') {
            return false;
        }
        uint64_t digit = (uint64_t)(text.data[i] - '0');
        if (*number > UINT64_MAX / 10 || *number * 10 > UINT64_MAX - digit) {
            return false;
        }
        *number = *number * 10 + digit;
    }
    return true;
}

static int hex_digit(uint8_t c)
{
    if (c >= '0' && c <= '9') {
        return c - '0';
    }
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

bool sq_hex(sq_text text, uint8_t *out, size_t size)
{
    if (text.size != 2 * size) {
        return false;
    }
    for (size_t i = 0; i < size; i++) {
        int high = hex_digit(text.data[2 * i]), low = hex_digit(text.data[2 * i + 1]);
        if (high < 0 || low < 0) {
            return false;
        }
        out[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

static int base64_digit(uint8_t c)
{
    if (c >= 'A' && c <= 'Z') {
        return c - 'A';
    }
    if (c >= 'a' && c <= 'z') {
        return c - 'a' + 26;
    }
    if (c >= '0' && c <= '9') {
        return c - '0' + 52;
    }
    return c == '+' ? 62 : c == '/' ? 63 : -1;
}

bool sq_base64(sq_text text, uint8_t *out, size_t capacity, size_t *size)
{
    if (text.size % 4 != 0) {
        return false;
    }
    for (int padding = 0; padding < 2 && text.size > 0 && text.data[text.size - 1] == '='; padding++) {
        text.size--;
    }
    uint32_t pending = 0;
    unsigned bits = 0;
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = base64_digit(text.data[i]);
        if (digit < 0) {
            return false;
        }
        pending = pending << 6 | (uint32_t)digit;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            if (count < capacity) {
                out[count] = (uint8_t)(pending >> bits);
            }
            count++;
            pending &= (UINT32_C(1) << bits) - 1;
        }
    }
    *size = count;
    return pending == 0; /* the spare bits */
}

/* Consumes one character of well-formed UTF-8 from a text that is not empty. */
static bool take_character(sq_text *rest, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t c = rest->data[0];
    size_t size = c < 0x80 ? 1 : c < 0xC0 ? 0 : c < 0xE0 ? 2 : c < 0xF0 ? 3 : c < 0xF8 ? 4 : 0;
    if (size == 0 || size > rest->size) {
        return false;
    }
    if (size > 1) {
        c &= 0x7Fu >> size;
    }
    for (size_t i = 1; i < size; i++) {
        if ((rest->data[i] & 0xC0) != 0x80) {
            return false;
        }
        c = c << 6 | (rest->data[i] & 0x3Fu);
    }
    advance(rest, size);
    *character = c;
    return c >= least[size] && c <= 0x10FFFF && (c < 0xD800 || c > 0xDFFF);
}

/* Unicode's White_Space property, above U+0020. */
static bool is_wide_space(uint32_t c)
{
    return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 ||
           c == 0x202F || c == 0x205F || c == 0x3000;
}

bool sq_is_key_name(sq_text text)
{
    for (sq_text rest = text; rest.size > 0;) {
        uint32_t c;
        if (!take_character(&rest, &c) || c <= ' ' || c == '+' || is_wide_space(c)) {
            return false;
        }
    }
    return text.size > 0;
}
