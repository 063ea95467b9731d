/* guests.h: everything that goes by one VMI's name: the VMI, its VirtualMachine, and the pods and claims that name it.
 *
 * VMIs of one name come and go, so each account is given an *incarnation*: a digest of the uid of the VMI whose live
 * launcher it is, or that has the claim; 0 for neither. Accounts are charged one by one. The guest then takes back what
 * they share, so that per counter an incarnation costs the largest of its claims together and of its two oldest
 * launchers. A guest is freed only by guests_step. */
#pragma once

#include "codec/kubevirt.h"
#include "engine/cache/accounts.h"

struct guest {
    UT_hash_handle hh;
    struct tenant *tenant;
    struct vmi *vmi;
    struct vm *vm;
    struct account *accounts;
    struct tally shared;
    int64_t look_at_ms; /* Unix ms at which time alone changes it, or it may be freed; 0 for never. */
    struct guest *prev, *next;

    struct cover { /* The last round of reads; see cover.h. */
        uint64_t round, digest;
        rv_t ledger_version;
        size_t unconfirmed;
        int64_t retry_at_ms;
    } cover;

    /* The binder's. */
    struct task task;
    enum waiting announced;
    int64_t busy_until_ms;
    struct {
        uint64_t pod;
        int64_t since_ms;
    } refused;                   /* Since when the scheduler has been seen to refuse its pinned pod. */
    struct arena rejected_arena; /* Kept by name, since template claims do not outlive their VMI. */
    struct rejections rejected;
    struct volumes *volumes, *next_volumes; /* The last whole answer, and the read since. */
    struct {
        char *cause;
        int count;
    } release_failure;

    char name[];
};

extern const struct intake_ops vmi_intake, vm_intake;

struct guest *guests_find(const struct tenant *tenant, const char *name); /* tenant and name may be NULL. */
void guests_free(struct engine *engine);
int64_t guests_step(struct engine *engine, struct instant now);

void guest_look_at(struct engine *engine, struct guest *guest, int64_t unix_ms); /* Has it recharged then. */

uint64_t incarnation_of(const char *vmi_uid);

/* Its VMI, unless that is final. `guest` may be NULL. */
const struct vmi *guest_live_vmi(const struct guest *guest);

/* Puts an account with the guest that its object or holds name, and recharges both. Sets engine->recount on failure. */
void guests_update(struct engine *engine, struct account *account);
void guest_recharge(struct engine *engine, struct guest *guest);

/* Adds what its accounts share, leaving out those that came to a node after that Unix second. */
bool guest_shared_until(const struct guest *guest, int64_t until, struct tally *shared);

/* Marks the other claims that a VirtualMachine names together with this one. */
void guests_wake_siblings(struct engine *engine, const struct account *claim);

enum stage { STAGE_IDLE, STAGE_GATED, STAGE_PINNED, STAGE_RUNNING };
enum stage guest_stage(const struct guest *guest, uint64_t incarnation);
