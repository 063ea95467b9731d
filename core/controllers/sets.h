/* sets.h: claims that are placed on one node, entirely or not at all, and the writes that change them together.
 * A set is gathered from the cache each time that it is needed, and is good until the cache next changes. */
#pragma once

#include "cluster/claims.h"
#include "cluster/vmis.h"
#include "controllers/private.h"

enum { SET_MAX = MAX_REFERENCES };
enum { MAX_REJECTIONS = 16 }; /* Only the latest are kept, for a claim and for a VMI's name. */

struct set {
    struct tenant *tenant;
    struct task *task;
    struct vmi_group *group; /* NULL for an idle set. */
    enum stage stage;
    struct account *members[SET_MAX]; /* One that is being deleted counts only once the set cannot move. */
    size_t count;
    struct account *gated, *pinned; /* Its VMI's launchers in those states, if any. */
};

/* The claims that a live VMI has; or an unattached claim, with those that VirtualMachines name together with it. */
void set_gather(struct task *task, struct set *set);

static inline struct claim *set_claim(const struct set *set, size_t member) {
    return &claim_of(set->members[member])->claim;
}

struct asked set_asked(const struct set *set);
bool set_has(const struct set *set, const struct account *account);
size_t set_pending(const struct set *set, const struct claim *pending[SET_MAX]); /* Its Pending members. */
struct rank set_rank(const struct set *set, bool evicted);

/* Whether a write or a hold on the claim is not settled yet, or it has been written too often just now. The task is
 * marked when that is over. */
bool claim_is_busy(struct binder *binder, struct account *account, struct task *task);
bool set_is_busy(struct binder *binder, const struct set *set);

/* Writes the status, less its expired rejections, unless that is what is stored. Returns whether it wrote. */
bool claim_write(struct binder *binder, struct account *account, struct claim_status status);

/* Sets or, with WAITING_NOT, removes the condition on every member, and gives an Event for a new reason. With `lose`,
 * the placed members become Lost. `text` may be NULL for the usual words. Returns whether it wrote. */
bool set_wait(struct binder *binder, const struct set *set, enum waiting waiting, const char *text, bool lose);

/* A Warning Event, on its VMI or else on each member. */
void set_tell(struct binder *binder, const struct set *set, const char *reason, const char *text);
