/* accounts.h: what each name is charged. An account is one (kind, namespace, name), with its cached object and its
 * holds. Invariant: for each counter, an account is charged the largest price among those (L8), and the tree's sums are
 * the sum of the accounts' charges, unless engine->recount is set. */
#pragma once

#include "codec/launcher.h"
#include "codec/workload.h"
#include "engine/cache/tenants.h"

/* What is kept of a stored object that has devices. */
struct stored {
    rv_t rv;
    int64_t overdue_ms; /* 0 unless it is a terminating pod, neither gated nor finished. */
    uint32_t listing;
    uint32_t placed_at, ended_at; /* Unix seconds: when it came to a node, and left it; 0 for never or not known. */
    bool charged, planned, awaits_kubelet;
    bool schedulers; /* A ResourceClaim, or a template, with the request names of the scheduler's. */
    char *payer;     /* For such a claim, the name of the pod that it was made for. May be NULL. */
    struct claim_record *claim;
    struct launcher *launcher; /* For a pod that has a VMI among its owners. */
    struct makers makers;
    const char *facts;
    char uid[];
};

struct account {
    UT_hash_handle hh;
    struct tenant *tenant;
    struct stored *object;
    struct hold *holds;
    struct tally charge;
    struct host *host; /* Where its object is. */
    struct guest *guest;
    uint64_t incarnation; /* See guests.h. */
    struct task *task;    /* A claim's. */
    struct account *host_prev, *host_next, *guest_prev, *guest_next, *terminating_prev, *terminating_next;
    char key[]; /* The kind as one letter, then the name. */
};

static inline const char *account_name(const struct account *account) {
    return account->key + 1;
}

static inline enum kind account_kind(const struct account *account) {
    return (enum kind)(account->key[0] - 'a');
}

struct account *accounts_find(const struct tenant *tenant, enum kind kind, const char *name);
void accounts_free(struct engine *engine);

/* For intakes. Pointers are NULL when out of memory; an account that was opened must be given an object. */
struct stored *stored_new(const struct arrival *arrival, const struct facts *facts);
void stored_place(struct stored *object, int64_t unix_ms, struct instant now); /* A time of 0 is now. */
struct account *accounts_open(struct engine *engine, enum kind kind, const char *namespace, const char *name);
/* Takes the object. It and `host` may be NULL, and the account may then be freed. */
void account_set_object(struct engine *engine, struct account *account, struct stored *object, struct host *host,
                        struct instant now);
void accounts_sweep(struct engine *engine, const struct arrival *end,
                    void (*drop)(struct engine *engine, struct account *account, struct instant now));

/* The `remove` and `sweep` of a kind that keeps nothing but its accounts. */
enum intake accounts_remove(struct engine *engine, const struct arrival *arrival);
void accounts_sweep_plain(struct engine *engine, const struct arrival *end);

/* For the ledger. */
bool accounts_add_hold(void *engine, struct hold *hold);
void accounts_remove_hold(void *engine, struct hold *hold);
enum sighting accounts_look(void *context, const struct hold *hold, rv_t *rv);

bool accounts_price(const struct engine *engine, const char *facts, struct tally *price);
bool accounts_price_facts(const struct engine *engine, const struct facts *facts, struct tally *price);

/* What a hold would add to its tenant's use, given all else that is charged. */
bool accounts_raise(struct engine *engine, struct tenant *tenant, struct hold *hold, struct tally *raise);

void account_recharge(struct engine *engine, struct account *account);
void accounts_recharge_held(struct engine *engine); /* Every account that has a hold. */
bool accounts_recount(struct engine *engine);       /* If engine->recount is set. False when out of memory. */

/* Starts or ends the charge of a terminating pod, as the time and its node's readiness say. Accepts any account. */
void account_check_overdue(struct engine *engine, struct account *account, int64_t unix_ms);

/* Ends the charge of overdue pods and forgets old deletions. Returns the next wake-up. */
int64_t accounts_step(struct engine *engine, struct instant now);
