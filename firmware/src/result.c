#include "sequester.h"

const char *sequester_result_name(sequester_result result)
{
    /* Without a default, the compiler points out a missing name. */
    switch (result) {
    case SEQUESTER_UNSET: return "unset";
    case SEQUESTER_BAD_ARGUMENT: return "bad-argument";
    case SEQUESTER_BAD_PINS: return "bad-pins";
    case SEQUESTER_BAD_STATE: return "bad-state";
    case SEQUESTER_UNPINNED_STATE: return "unpinned-state";
    case SEQUESTER_TOO_LARGE: return "too-large";
    case SEQUESTER_MALFORMED: return "malformed";
    case SEQUESTER_UNKNOWN_LOG: return "unknown-log";
    case SEQUESTER_DISTRUSTED_LOG: return "distrusted-log";
    case SEQUESTER_BAD_SIGNATURE: return "bad-signature";
    case SEQUESTER_BAD_COSIGNATURE: return "bad-cosignature";
    case SEQUESTER_NO_QUORUM: return "no-quorum";
    case SEQUESTER_BAD_PROOF: return "bad-proof";
    case SEQUESTER_RETIRED_LOG: return "retired-log";
    case SEQUESTER_BAD_STATEMENT: return "bad-statement";
    case SEQUESTER_WRONG_REPO: return "wrong-repo";
    case SEQUESTER_WRONG_POLICY: return "wrong-policy";
    case SEQUESTER_NOT_AUTHORIZED: return "not-authorized";
    case SEQUESTER_OWNER_OVERRIDE: return "owner-override";
    case SEQUESTER_WRONG_IMAGE: return "wrong-image";
    case SEQUESTER_ROLLBACK: return "rollback";
    case SEQUESTER_NEEDS_CONSISTENCY: return "needs-consistency";
    case SEQUESTER_STALE: return "stale";
    case SEQUESTER_FORK: return "fork";
    case SEQUESTER_NOT_PENDING: return "not-pending";
    case SEQUESTER_WRONG_DEVICE: return "wrong-device";
    case SEQUESTER_WRONG_NONCE: return "wrong-nonce";
    case SEQUESTER_WRONG_REQUEST: return "wrong-request";
    case SEQUESTER_DENIED: return "denied";
    case SEQUESTER_EXPIRED: return "expired";
    case SEQUESTER_OK: return "ok";
    }
    return "unknown";
}
