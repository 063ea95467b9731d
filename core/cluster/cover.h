/* cover.h: proof that the objects whose charge a newcomer would share are still there: a VMI's claims and launchers, or
 * a gang's members. A deletion raises no floor, so the cache may show one whose room another replica has given away. If
 * a consistent read that was sent after a version of the ledger finds it unchanged, every writer up to that version
 * has counted it. */
#pragma once

#include "cluster/accounts.h"

/* The last round of reads of a group or a gang. */
struct cover {
    uint64_t round, digest;
    rv_t ledger_version;
    size_t unconfirmed;
    int64_t retry_at_ms;
};

/* Whether the proof holds for the ledger as it is now, for those of the accounts that are `shared`. If not, reads are
 * under way: ask again in each step. */
bool cover_is_confirmed(struct cluster *cluster, struct cover *cover, const struct account *first,
                        bool (*shared)(const struct account *account));
