/* Inclusion and consistency proofs, checked as in RFC 9162, section 2.1. */
#include <string.h>

#include <sodium.h>

#include "internal.h"

bool sq_sha256(const sq_text *parts, size_t count, sq_hash out)
{
    /* A port may use a hardware unit, which can fail and is held until final. */
    crypto_hash_sha256_state state;
    if (crypto_hash_sha256_init(&state) != 0) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = crypto_hash_sha256_update(&state, parts[i].data, parts[i].size) == 0;
    }
    return crypto_hash_sha256_final(&state, out) == 0 && ok;
}

bool sq_same_hash(const sq_hash a, const sq_hash b)
{
    return memcmp(a, b, SEQUESTER_HASH_SIZE) == 0;
}

bool sq_hash_line(sq_text *rest, sq_hash out)
{
    sq_text line;
    size_t size;
    return sq_cut(rest, '\n', &line) && sq_base64(line, out, SEQUESTER_HASH_SIZE, &size) && size == SEQUESTER_HASH_SIZE;
}

bool sq_proof_lines(sq_text *rest, sq_text *proof)
{
    *proof = *rest;
    while (rest->size > 0 && rest->data[0] != '\n') {
        sq_hash unused;
        if (!sq_hash_line(rest, unused)) {
            return false;
        }
    }
    proof->size -= rest->size;
    return sq_skip(rest, "\n");
}

static bool hash_leaf(sq_text entry, sq_hash out)
{
    const uint8_t prefix = 0;
    const sq_text parts[] = {{&prefix, 1}, entry};
    return sq_sha256(parts, SQ_COUNT(parts), out);
}

static bool hash_children(const sq_hash left, const sq_hash right, sq_hash out)
{
    const uint8_t prefix = 1;
    const sq_text parts[] = {{&prefix, 1}, {left, SEQUESTER_HASH_SIZE}, {right, SEQUESTER_HASH_SIZE}};
    return sq_sha256(parts, SQ_COUNT(parts), out);
}

/* Climbs from `node`, on a level that ends with the node `last`, and uses up
 * exactly the proof. `root` begins as the node's hash. So does `left_root`, if it
 * is wanted, which becomes the root of the tree that ends with that node. */
static bool climb(uint64_t node, uint64_t last, sq_text proof, sq_hash root, uint8_t *left_root)
{
    for (; last > 0; node >>= 1, last >>= 1) {
        bool is_right = (node & 1) != 0;
        if (!is_right && node == last) {
            continue; /* it has no sibling */
        }
        sq_hash sibling;
        if (!sq_hash_line(&proof, sibling) ||
            !hash_children(is_right ? sibling : root, is_right ? root : sibling, root) ||
            (is_right && left_root != NULL && !hash_children(sibling, left_root, left_root))) {
            return false;
        }
    }
    return proof.size == 0;
}

bool sq_includes(const sequester_checkpoint *tree, uint64_t index, sq_text entry, sq_text proof)
{
    sq_hash root;
    return index < tree->size && hash_leaf(entry, root) && climb(index, tree->size - 1, proof, root, NULL) &&
           sq_same_hash(root, tree->root);
}

bool sq_extends(const sequester_checkpoint *tree, const sequester_checkpoint *old, sq_text proof)
{
    if (old->size >= tree->size) {
        return old->size == tree->size && proof.size == 0 && sq_same_hash(old->root, tree->root);
    }
    if (old->size == 0) {
        return proof.size == 0;
    }

    /* Begin at the largest full subtree that ends the old tree. The proof gives
     * its hash first, unless it is the whole old tree. */
    uint64_t node = old->size - 1, last = tree->size - 1;
    while ((node & 1) != 0) {
        node >>= 1;
        last >>= 1;
    }
    sq_hash root, old_root;
    if (node == 0) {
        memcpy(root, old->root, sizeof root);
    } else if (!sq_hash_line(&proof, root)) {
        return false;
    }
    memcpy(old_root, root, sizeof root);
    return climb(node, last, proof, root, old_root) && sq_same_hash(old_root, old->root) &&
           sq_same_hash(root, tree->root);
}
