/* private.h: the state of this folder. */
#pragma once

#include "policy/policies.h"

struct gaps {
    struct arena arena;
    struct labels stored; /* Outlives the ConfigMap's deletion. */
    bool present, due;    /* With `due`, what is stored may be out of date. */
    uint32_t listing;
    rv_t rv;
    int64_t write_at_ms;
};

struct policy_map {
    struct arena arena;
    bool present, tried;
    const char *uid;
    uint32_t listing;
    rv_t rv;
    struct labels files;
    struct policy_hash hash;
    struct error error; /* Why it does not load; empty if it does, or was not tried. */
};

struct policies {
    const struct settings *settings;
    const struct pricing *pricing;
    struct cluster *cluster;
    struct policy *policy; /* NULL until the ConfigMaps are listed. */
    struct policy *shipped;
    uint64_t load_failures, errors;
    int64_t grants_change_ms; /* Unix ms. */
    struct gaps gaps;
    struct policy_map wanted, last_good;
    struct arena arena;
    struct labels files; /* Of the policy that runs. */
    struct policy_hash hash;
    enum { FROM_SHIPPED, FROM_LAST_GOOD, FROM_WANTED } origin;
    bool listed;
    bool gives_guarantees; /* `limits` has returned `guaranteed` or `preemptible` for some tenant. */
    bool starved;          /* The last choice ran out of memory, and must be made again. */
    int64_t write_at_ms;
};

enum intake gaps_take(struct policies *policies, const struct arrival *arrival);

/* The parent that a tenant gets if the policy answers `name`, which is "" for none, and is overwritten. Returns what
 * to give gaps_note once the tenant has that parent. */
unsigned gaps_choose_parent(const struct policies *policies, const struct tenant *tenant, char name[SUBDOMAIN_MAX + 1]);
void gaps_note(struct policies *policies, struct tenant *tenant, unsigned made_of);

/* Whether its first child, or the loss of its last, may change its parent. */
bool gaps_depends_on_children(const struct policies *policies, const struct tenant *tenant);
