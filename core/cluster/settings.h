/* settings.h: what the chart's values mean to the engine. Everything is borrowed, and outlives the engine. */
#pragma once

#include <cJSON.h>

#include "model/limit.h"

#define POLICY_CONFIGMAP "bursar-policy"
#define POLICY_LAST_GOOD_CONFIGMAP "bursar-policy-last-good"
#define PARENTS_CONFIGMAP "bursar-parents"
#define PRICES_CONFIGMAP "bursar-prices"

struct settings {
    const char *namespace;        /* The operator's own: counted, but never judged. */
    const char *policy_configmap; /* Only the one named POLICY_CONFIGMAP is created when it is absent. */
    const cJSON *policy_settings; /* An object, or NULL. */
    const char *time_zone;        /* Has passed time_zone_check. */
    struct strings resource_prefixes;
    enum enforcement enforcement; /* Caps every budget and every refusal from Lua. */
    bool fail_open;               /* The webhooks' failurePolicy is Ignore. */
    bool cozystack;
    bool claims; /* The feature switch for held GPUs. */
    bool dra;    /* Whether resource.k8s.io is read and guarded. */
    struct strings device_class_suffixes, scheduler_users;
    /* Each is DRIVER=ATTRIBUTE, or DRIVER= for none. The last for a driver wins. */
    struct strings partition_attributes;
    int64_t usage_interval_ms, usage_retention_months; /* A retention of 0 is for good. */
    bool keeps_history;                                /* Every stored day is kept in memory, for reports. */
    const char *operator_user;
    struct strings admin_groups, launcher_creators;
    int64_t lost_grace_ms, attach_grace_ms, list_grace_ms, refusal_grace_ms, reject_for_ms, starve_after_ms;
    int64_t gang_timeout_ms, queue_starve_after_ms, min_runtime_ms, eviction_deadline_ms;
    const char *default_parent; /* Of each namespace that has none; may be NULL. */
};

/* The chart's defaults. */
struct settings settings_default(void);

bool settings_exempt(const struct settings *settings, const char *namespace); /* Counted, but never judged. */

/* What gives partitions their type in the driver's pools, unless a slice or a request says otherwise. NULL for none. */
const char *settings_partition_attribute(const struct settings *settings, const char *driver);
