/* private.h: the state of the cache, and how each kind enters it. */
#pragma once

#include "cluster/client.h"
#include "cluster/pods.h"
#include "cluster/tenants.h"
#include "model/label_pool.h"
#include "model/tombstones.h"

struct cluster {
    const struct settings *settings;
    struct cluster_questions questions;
    struct instant now;
    bool may_lag, has_policy;

    struct ledger_kind caches[KIND_COUNT];
    struct {
        bool absent;
        struct error failure;
    } sources[KIND_COUNT];
    uint32_t listings[KIND_COUNT];
    rv_t highest_listed[KIND_COUNT]; /* As a cache's `highest`, but since its last list began. */
    size_t objects[KIND_COUNT];

    struct pricing pricing;
    struct budgets *budgets;
    struct ledger *ledger;
    bool recount;

    struct tenant *tenants;
    struct release_record *releases;
    struct account *terminating;
    struct vmi_group *vmi_groups_timed;
    int64_t next_overdue_ms, next_group_ms; /* Wall clock. */
    struct tombstones tombstones;
    struct node_record *nodes, *nodes_due;
    struct label_pool node_labels;
    struct advertised *advertised;
    struct permitted *permitted;

    /* What has changed. */
    uint64_t revision;
    struct tenant *tenants_due[DUE_PARENT + 1], *placed;
    struct late_end late_end;
    bool moved, selection_changed;
    struct status_updates status_updates;
    struct tasks tasks;

    struct client io;
    struct call *calls;
    size_t call_count, volume_reads;
    int64_t turns_wait_until_ms;
};

struct intake_ops {
    enum intake (*put)(struct cluster *cluster, const struct arrival *arrival);
    enum intake (*remove)(struct cluster *cluster, const struct arrival *arrival);
    void (*sweep)(struct cluster *cluster, const struct arrival *end);
};

extern const struct intake_ops pod_intake, namespace_intake, node_intake, class_intake, budget_intake, release_intake,
    claim_intake, vmi_intake, vm_intake, kubevirt_intake, resource_claim_intake, device_class_intake;
