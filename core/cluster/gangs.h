/* gangs.h: the pods of a namespace that start together. Each released member, and its hold, records the room of the
 * whole gang. That room and the members share a charge (budget/shared.h), so it lasts for as long as any member does.
 * Each person's pods make gangs of their own. A gang is freed with its last account. */
#pragma once

#include "cluster/accounts.h"
#include "cluster/cover.h"
#include "cluster/job_log.h"

struct gang {
    UT_hash_handle hh;
    struct tenant *tenant;
    struct account *accounts; /* Linked by group_next. */
    struct tally room, members;
    struct tally unfilled; /* What the room has beyond the members. The tenant is charged for it. */
    struct tally lent; /* What it adds to its members' SHARE_PREEMPTIBLE: it is firm as a whole if any of them is. */
    size_t firm;       /* How many are. */
    int64_t
        evicted_until_ms;  /* instant.ms. Until then no pod takes a member's place, or the room would never be free. */
    struct tally unplaced; /* What has no node yet. SHARE_HELD is the part that the scheduler has not turned down. */
    bool started;          /* A member is charged. */
    bool succeeded;        /* One has. */
    bool broken;           /* It has lost a member since its last eviction began. */
    int64_t joined_ms;     /* instant.ms: when `members` last grew, or the room was last full. */
    uint32_t placed_at;    /* Unix seconds: when a member first came to a node, even one that has gone since. */
    struct cover cover;
    struct job_extent ran; /* From when its first pod ends until its last has. */
    struct gang *prev, *next;
    const char *name, *user; /* In its key. The second is NULL for none. */
    char key[];
};

struct gang *gangs_first(const struct cluster *cluster); /* Of all, linked by `next`. */
struct gang *gangs_find(const struct tenant *tenant, const char *name, const char *user);

void gang_note_eviction(struct cluster *cluster, struct gang *gang, int64_t until_ms);
bool account_is_in_gang(const struct account *account); /* One that has been released. */
bool gang_records_room(const struct account *account);  /* In its stored object. */
bool gang_shares_charge(const struct account *account); /* It records the room, or makes the gang firm. */
const char *gang_room_text(const struct gang *gang, struct arena *arena); /* NULL if no member records any. */

/* Whether a gang with this price may be released as far as nodes go: the free ones have room for it, or no other gang
 * that could use the same devices is short of nodes. So an autoscaler sees it, and two gangs never hold half each. */
bool gangs_allow(const struct cluster *cluster, const struct tally *price, int64_t pods);

/* Adds what it has on a node, and how much of that is preemptible, which in a firm gang is none. */
bool account_add_metered(const struct account *account, struct tally *charge);
