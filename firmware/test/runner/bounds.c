/* The system's libsodium is not sanitized. These stand before it, by the linker's
 * --wrap, and read every byte that it is handed. */
#include <stddef.h>
#include <stdint.h>

#include <sodium.h>

typedef unsigned long long length;

int __real_crypto_hash_sha256_update(crypto_hash_sha256_state *, const uint8_t *, length);
int __real_crypto_sign_ed25519_verify_detached(const uint8_t *, const uint8_t *, length, const uint8_t *);
int __real_crypto_sign_ed25519_detached(uint8_t *, length *, const uint8_t *, length, const uint8_t *);

static void touch(const volatile uint8_t *data, length size)
{
    for (length i = 0; i < size; i++) {
        (void)data[i];
    }
}

int __wrap_crypto_hash_sha256_update(crypto_hash_sha256_state *state, const uint8_t *data, length size)
{
    touch(data, size);
    return __real_crypto_hash_sha256_update(state, data, size);
}

int __wrap_crypto_sign_ed25519_verify_detached(const uint8_t *signature, const uint8_t *message, length size,
                                               const uint8_t *key)
{
    touch(signature, crypto_sign_ed25519_BYTES);
    touch(message, size);
    touch(key, crypto_sign_ed25519_PUBLICKEYBYTES);
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    /* No fuzzer finds a signature, so nearly all pass, and the code behind them is reached. */
    return signature[0] == 0 ? -1 : 0;
#else
    return __real_crypto_sign_ed25519_verify_detached(signature, message, size, key);
#endif
}

int __wrap_crypto_sign_ed25519_detached(uint8_t *signature, length *signature_size, const uint8_t *message, length size,
                                        const uint8_t *secret)
{
    touch(signature, crypto_sign_ed25519_BYTES);
    touch(message, size);
    touch(secret, crypto_sign_ed25519_SECRETKEYBYTES);
    return __real_crypto_sign_ed25519_detached(signature, signature_size, message, size, secret);
}
