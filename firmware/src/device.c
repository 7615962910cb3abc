/* A device's decisions: which image to install, and which checkpoint to follow. */
#include <string.h>

#include "internal.h"

/* Devices store the state as it is, so no compiler may lay it out otherwise. */
typedef char state_has_no_padding[sizeof(sequester_state) == 120 ? 1 : -1];

void sequester_state_init(sequester_state *state)
{
    if (state != NULL) {
        *state = (sequester_state){.version = SEQUESTER_STATE_VERSION};
    }
}

static bool find_key(const sequester_trust *trust, const uint8_t *key, size_t *log)
{
    for (*log = 0; *log < trust->log_count; ++*log) {
        if (memcmp(trust->logs[*log].key, key, SEQUESTER_KEY_SIZE) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
    uint8_t any = 0;
    for (size_t i = 0; i < size; i++) {
        any |= bytes[i];
    }
    return any == 0;
}

/* A flag must agree with its key, so that one lost bit cannot undo the history. */
static bool state_is_valid(const sequester_state *state)
{
    return state->version == SEQUESTER_STATE_VERSION &&
           state->has_installed == !is_zero(state->installed_log, SEQUESTER_KEY_SIZE) &&
           state->has_followed == !is_zero(state->followed_log, SEQUESTER_KEY_SIZE);
}

static sequester_result check_inputs(const sequester_pins *pins, const sequester_state *state, const uint8_t *file)
{
    if (pins == NULL || state == NULL || file == NULL) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    if (!sq_trust_is_valid(&pins->trust) || pins->policies == NULL || pins->policy_count == 0) {
        return SEQUESTER_BAD_PINS;
    }
    return state_is_valid(state) ? SEQUESTER_OK : SEQUESTER_BAD_STATE;
}

static bool load_followed(const sequester_trust *trust, const sequester_state *state, sequester_checkpoint *followed)
{
    *followed = (sequester_checkpoint){.size = state->followed_size};
    memcpy(followed->root, state->followed_root, SEQUESTER_HASH_SIZE);
    return !state->has_followed || find_key(trust, state->followed_log, &followed->log);
}

static void store_followed(const sequester_trust *trust, sequester_state *state, const sequester_checkpoint *followed)
{
    state->has_followed = 1;
    state->followed_size = followed->size;
    memcpy(state->followed_log, trust->logs[followed->log].key, SEQUESTER_KEY_SIZE);
    memcpy(state->followed_root, followed->root, SEQUESTER_HASH_SIZE);
}

static bool is_first_of_its_log(const sequester_checkpoint *seen, const sequester_state *state,
                                const sequester_checkpoint *followed)
{
    return !state->has_followed || seen->log > followed->log;
}

static bool policy_is_pinned(const sequester_pins *pins, const sq_hash policy)
{
    for (size_t i = 0; i < pins->policy_count; i++) {
        if (sq_same_hash(pins->policies[i], policy)) {
            return true;
        }
    }
    return false;
}

static sequester_result check_statement(const sequester_pins *pins, const sequester_statement *s, const sq_hash image)
{
    if (!sq_same_hash(s->repo, pins->repo)) {
        return SEQUESTER_WRONG_REPO;
    }
    if (!policy_is_pinned(pins, s->policy)) {
        return SEQUESTER_WRONG_POLICY;
    }
    if (!s->authorizes) {
        return SEQUESTER_NOT_AUTHORIZED;
    }
    if (s->basis == SEQUESTER_BASIS_OWNER && !pins->allow_owner) {
        return SEQUESTER_OWNER_OVERRIDE;
    }
    return s->has_artifact && sq_same_hash(s->artifact, image) ? SEQUESTER_OK : SEQUESTER_WRONG_IMAGE;
}

static sequester_result check_newer(const sequester_trust *trust, const sequester_state *state,
                                    const sequester_receipt *receipt)
{
    if (!state->has_installed) {
        return SEQUESTER_OK;
    }
    size_t installed_log, log = receipt->checkpoint.log;
    if (!find_key(trust, state->installed_log, &installed_log)) {
        return SEQUESTER_UNPINNED_STATE;
    }
    bool newer = log > installed_log || (log == installed_log && receipt->index > state->installed_index);
    return newer ? SEQUESTER_OK : SEQUESTER_ROLLBACK;
}

static sequester_result check_followed(const sequester_trust *trust, const sequester_state *state,
                                       const sequester_checkpoint *seen)
{
    sequester_checkpoint followed;
    if (!load_followed(trust, state, &followed)) {
        return SEQUESTER_UNPINNED_STATE;
    }
    return is_first_of_its_log(seen, state, &followed) ? SEQUESTER_OK : sq_compare_checkpoints(seen, &followed);
}

static sequester_result judge(const sequester_pins *pins, const sequester_state *state,
                              const sequester_receipt *receipt, const sq_hash image)
{
    /* A fork outranks every other refusal. A missing proof comes last, so that
     * nobody fetches one for an image that is refused anyway. */
    sequester_result fit = pins->follow ? check_followed(&pins->trust, state, &receipt->checkpoint) : SEQUESTER_OK;
    if (fit == SEQUESTER_FORK) {
        return fit;
    }
    sequester_result result = check_statement(pins, &receipt->statement, image);
    if (result == SEQUESTER_OK) {
        result = check_newer(&pins->trust, state, receipt);
    }
    return result == SEQUESTER_OK ? fit : result;
}

sequester_result sequester_accept_image(const sequester_pins *pins, sequester_state *state, const uint8_t *file,
                                        size_t size, const uint8_t image_sha256[SEQUESTER_HASH_SIZE],
                                        sequester_receipt *receipt)
{
    if (receipt == NULL) {
        return SEQUESTER_BAD_ARGUMENT;
    }
    sq_hash image;
    sequester_result result = SEQUESTER_BAD_ARGUMENT;
    if (image_sha256 != NULL) {
        /* It may point into *receipt, and would then match any receipt's artifact. */
        memcpy(image, image_sha256, sizeof image);
        result = check_inputs(pins, state, file);
    }
    if (result == SEQUESTER_OK) {
        result = sequester_verify(&pins->trust, file, size, receipt);
    }
    if (result == SEQUESTER_OK) {
        result = judge(pins, state, receipt, image);
    }
    if (result != SEQUESTER_OK) {
        memset(receipt, 0, sizeof *receipt);
        return result;
    }

    state->has_installed = 1;
    state->installed_index = receipt->index;
    memcpy(state->installed_log, pins->trust.logs[receipt->checkpoint.log].key, SEQUESTER_KEY_SIZE);
    if (pins->follow) {
        store_followed(&pins->trust, state, &receipt->checkpoint);
    }
    return result;
}

sequester_result sequester_follow(const sequester_pins *pins, sequester_state *state, const uint8_t *file, size_t size)
{
    sequester_result result = check_inputs(pins, state, file);
    if (result != SEQUESTER_OK) {
        return result;
    }
    sequester_checkpoint followed;
    if (!load_followed(&pins->trust, state, &followed)) {
        return SEQUESTER_UNPINNED_STATE;
    }
    sq_consistency opened;
    result = sq_open_consistency(&pins->trust, (sq_text){file, size}, &opened);
    if (result == SEQUESTER_OK) {
        bool is_first = is_first_of_its_log(&opened.checkpoint, state, &followed);
        result = sq_check_consistency(&opened, is_first ? NULL : &followed);
    }
    if (result == SEQUESTER_OK) {
        store_followed(&pins->trust, state, &opened.checkpoint);
    }
    return result;
}
