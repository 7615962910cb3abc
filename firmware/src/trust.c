/* The pinned tables: whether they are sound, and whether a quorum is met. */
#include <string.h>

#include "internal.h"

static uint32_t count_bits(uint32_t set)
{
    uint32_t count = 0;
    for (; set != 0; set &= set - 1) {
        count++;
    }
    return count;
}

static bool is_within(uint32_t set, size_t count)
{
    return count >= 32 || set >> count == 0;
}

static bool name_is_valid(const char *name)
{
    return name != NULL && strlen(name) <= SEQUESTER_MAX_NAME_SIZE && sq_is_key_name(sq_string(name));
}

static bool logs_are_valid(const sequester_log *logs, size_t count)
{
    if (logs == NULL || count == 0) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!name_is_valid(logs[i].origin) || logs[i].status < SEQUESTER_LOG_ACTIVE ||
            logs[i].status > SEQUESTER_LOG_DISTRUSTED) {
            return false;
        }
        for (size_t j = 0; j < i; j++) {
            if (memcmp(logs[i].key, logs[j].key, SEQUESTER_KEY_SIZE) == 0 ||
                strcmp(logs[i].origin, logs[j].origin) == 0) {
                return false;
            }
        }
    }
    return true;
}

static bool witnesses_are_valid(const sequester_witness *witnesses, size_t count)
{
    if (count > SEQUESTER_MAX_WITNESSES || (witnesses == NULL && count > 0)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!name_is_valid(witnesses[i].name)) {
            return false;
        }
        /* A cosignature does not cover the name, so such a key would count twice. */
        for (size_t j = 0; j < i; j++) {
            if (memcmp(witnesses[i].key, witnesses[j].key, SEQUESTER_KEY_SIZE) == 0) {
                return false;
            }
        }
    }
    return true;
}

static bool group_is_valid(const sequester_group *group, size_t witness_count, size_t earlier_groups)
{
    return is_within(group->witnesses, witness_count) && is_within(group->groups, earlier_groups) &&
           group->threshold >= 1 && group->threshold <= count_bits(group->witnesses) + count_bits(group->groups);
}

static bool groups_are_valid(const sequester_trust *trust)
{
    if (trust->group_count > SEQUESTER_MAX_GROUPS || (trust->groups == NULL && trust->group_count > 0)) {
        return false;
    }
    for (size_t i = 0; i < trust->group_count; i++) {
        if (!group_is_valid(&trust->groups[i], trust->witness_count, i)) {
            return false;
        }
    }
    const sequester_group *quorum = &trust->quorum;
    bool is_none = quorum->threshold == 0 && quorum->witnesses == 0 && quorum->groups == 0;
    return is_none || group_is_valid(quorum, trust->witness_count, trust->group_count);
}

bool sq_trust_is_valid(const sequester_trust *trust)
{
    return logs_are_valid(trust->logs, trust->log_count) &&
           witnesses_are_valid(trust->witnesses, trust->witness_count) && groups_are_valid(trust);
}

static bool group_is_met(const sequester_group *group, uint32_t cosigners, uint32_t met_groups)
{
    return count_bits(group->witnesses & cosigners) + count_bits(group->groups & met_groups) >= group->threshold;
}

bool sq_quorum_is_met(const sequester_trust *trust, uint32_t cosigners)
{
    /* Members come before their group, so one pass settles any nesting. */
    uint32_t met_groups = 0;
    for (size_t i = 0; i < trust->group_count; i++) {
        if (group_is_met(&trust->groups[i], cosigners, met_groups)) {
            met_groups |= UINT32_C(1) << i;
        }
    }
    return group_is_met(&trust->quorum, cosigners, met_groups);
}
