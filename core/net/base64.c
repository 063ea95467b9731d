#include "net/base64.h"

#include <limits.h>
#include <openssl/evp.h>

#include "base/json.h"

void base64_encode(struct buf *out, const char *bytes, size_t length) {
    enum { PIECE = 768 }; /* A multiple of 3, so that only the last piece is padded. */
    unsigned char encoded[PIECE / 3 * 4 + 1];
    for (size_t at = 0; at < length; at += PIECE) {
        int size = length - at < PIECE ? (int)(length - at) : PIECE;
        buf_add(out, encoded, (size_t)EVP_EncodeBlock(encoded, (const unsigned char *)bytes + at, size));
    }
}

void base64_put_member(struct buf *out, const char *key, const char *text) {
    if (!text)
        return;
    json_put_key(out, key);
    buf_putc(out, '"');
    base64_encode(out, text, strlen(text));
    buf_putc(out, '"');
}

const char *base64_text(struct arena *arena, const char *encoded) {
    size_t length = encoded ? strlen(encoded) : 0;
    if (!length || length > INT_MAX)
        return "";
    char *text = arena_alloc(arena, length + 1);
    if (!text)
        return NULL;
    int size = EVP_DecodeBlock((unsigned char *)text, (const unsigned char *)encoded, (int)length);
    text[size < 0 ? 0 : size] = '\0'; /* Padding is decoded as NULs, which end the text in the right place. */
    return text;
}
