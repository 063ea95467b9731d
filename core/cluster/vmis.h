/* vmis.h: everything that goes by one VMI's name: the VMI, its VirtualMachine, and the pods and claims that name it.
 *
 * VMIs of one name come and go, so each account has a `vmi_hash`: a hash of the uid of the VMI whose live launcher it
 * is, or that has the claim; 0 for neither. The accounts of one VMI share a charge, as budget/shared.h describes.
 * A group is freed only by vmi_groups_step. */
#pragma once

#include "cluster/accounts.h"
#include "cluster/cover.h"
#include "codec/kubevirt.h"

struct vmi_group {
    UT_hash_handle hh;
    struct tenant *tenant;
    struct vmi *vmi;
    struct vm *vm;
    struct account *accounts;
    struct tally shared;
    struct portion *shared_portions; /* A person's objects share a charge only with each other. */
    int64_t look_at_ms;              /* Unix ms at which time alone changes it, or it may be freed; 0 for never. */
    struct vmi_group *prev, *next;

    struct cover cover;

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

struct vmi_group *vmi_groups_find(const struct tenant *tenant, const char *name); /* tenant and name may be NULL. */

uint64_t uid_hash(const char *vmi_uid);

/* Its VMI, unless that is final. `group` may be NULL. */
const struct vmi *vmi_group_live_vmi(const struct vmi_group *group);

void vmi_group_recharge(struct cluster *cluster, struct vmi_group *group);

/* Adds what its accounts share, leaving out those that came to a node after that Unix second. With a `user`, what that
 * person's share. */
bool vmi_group_shared_until(const struct vmi_group *group, const char *user, int64_t until, struct tally *shared);

enum stage { STAGE_IDLE, STAGE_GATED, STAGE_PINNED, STAGE_RUNNING };
enum stage vmi_group_stage(const struct vmi_group *group, uint64_t vmi_hash);
