#include "cli/shared/settings_flags.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "model/names.h"
#include "model/slice.h"

struct flag *settings_flags(struct settings_flags *given, struct settings *settings) {
    const struct flag table[SETTINGS_MAX_FLAGS] = {
        {"namespace", FLAG_TEXT, &given->namespace, "NAME",
         "The operator's own. Default: the service account's, else bursar-system."},
        {"policy-configmap", FLAG_TEXT, &settings->policy_configmap, "NAME", "Default " POLICY_CONFIGMAP "."},
        {"policy-settings", FLAG_TEXT, &given->policy_settings, "JSON", "An object, which Lua sees as `settings`."},
        {"time-zone", FLAG_TEXT, &settings->time_zone, "ZONE", "Of the time that Lua sees. Default UTC."},
        {"enforcement", FLAG_CHOICE, &given->enforcement, "Deny|Warn|Audit",
         "Caps every budget and every refusal from Lua. Default Deny."},
        {"failure-policy", FLAG_CHOICE, &given->failure_policy, "Fail|Ignore",
         "That of the webhooks. With Ignore, what cannot be judged is admitted. Default Fail."},
        {"resource-prefix", FLAG_LIST, &given->prefixes, "PREFIX",
         "Resource names that are guarded. May be repeated; replaces the defaults."},
        {"cozystack", FLAG_BOOL, &settings->cozystack, NULL, "Also take tenants and budgets from Cozystack."},
        {"lost-grace", FLAG_DURATION, &settings->lost_grace_ms, "DURATION",
         "How long a node may be not Ready or short before claims leave it. Default 5m."},
        {"claims", FLAG_BOOL, &settings->claims, NULL, "Admit GPUClaims and bind them to nodes. Default true."},
        {"launcher-creator", FLAG_LIST, &given->launcher_creators, "USER",
         "Who makes launchers, besides the controller of the deployed KubeVirt. May be repeated."},
        {"admin-group", FLAG_LIST, &given->admin_groups, "GROUP",
         "Whose members may repair claims. May be repeated; replaces the defaults."},
        {"operator-user", FLAG_TEXT, &given->operator_user, "USER",
         "Default: the service account bursar of --namespace."},
        {"attach-grace", FLAG_DURATION, &settings->attach_grace_ms, "DURATION",
         "How long an attachment waits for its VMI. Default 2m."},
        {"list-grace", FLAG_DURATION, &settings->list_grace_ms, "DURATION",
         "How long a new launcher may be missing from its VMI's activePods. Default 1m."},
        {"refusal-grace", FLAG_DURATION, &settings->refusal_grace_ms, "DURATION",
         "How long a pinned launcher may be unschedulable. Default 1m."},
        {"reject-for", FLAG_DURATION, &settings->reject_for_ms, "DURATION",
         "How long a node that refused a launcher is avoided. Default 10m."},
        {"starve-after", FLAG_DURATION, &settings->starve_after_ms, "DURATION",
         "How long a set of claims waits before a node is kept for it. Default 10m."},
        {"queue-starve-after", FLAG_DURATION, &settings->queue_starve_after_ms, "DURATION",
         "How long a job is first in its namespace before room is kept for it. Default 24h."},
        {"gang-timeout", FLAG_DURATION, &settings->gang_timeout_ms, "DURATION",
         "How long a gang keeps room that no member comes for. Default 5m."},
        {"min-runtime", FLAG_DURATION, &settings->min_runtime_ms, "DURATION",
         "How long a preemptible job runs before it can be evicted for another. Default 0s."},
        {"eviction-deadline", FLAG_DURATION, &settings->eviction_deadline_ms, "DURATION",
         "How long a disruption budget or a grace period can hold up an eviction. Default 5m."},
        {"default-parent", FLAG_TEXT, &settings->default_parent, "TENANT",
         "The parent of each namespace that has none."},
        {"dra", FLAG_BOOL, &settings->dra, NULL, "Read and guard resource.k8s.io where it is served. Default true."},
        {"device-class-suffix", FLAG_LIST, &given->suffixes, "SUFFIX",
         "DeviceClasses that are guarded. May be repeated; replaces the defaults."},
        {"scheduler-user", FLAG_LIST, &given->scheduler_users, "USER",
         "Who makes the claims of extended resources. May be repeated; replaces the default."},
        {"partition-attribute", FLAG_LIST, &settings->partition_attributes, "DRIVER=ATTRIBUTE",
         "What types a driver's partitions in the metrics; DRIVER= for none. May be repeated. Default "
         "gpu.nvidia.com=gpu.nvidia.com/profile."},
        {"usage-interval", FLAG_DURATION, &settings->usage_interval_ms, "DURATION",
         "How often steady use is stored. Default 5m."},
        {"usage-retention-months", FLAG_TEXT, &given->retention, "NUMBER",
         "How long a GPUUsage is kept after its month; 0 is for good. Default 13."},
        {0},
    };
    return memcpy(given->table, table, sizeof table);
}

static bool check_names(const struct settings_flags *given, const struct settings *settings, struct error *err) {
    if (given->namespace && !name_is_label(given->namespace))
        return error_set(err, "--namespace: \"%.64s\" is not a namespace's name", given->namespace);
    if (settings->default_parent && !name_is_subdomain(settings->default_parent))
        return error_set(err, "--default-parent: \"%.64s\" is not a tenant's name", settings->default_parent);
    const char *configmap = settings->policy_configmap;
    if (!name_is_subdomain(configmap) || str_eq(configmap, POLICY_LAST_GOOD_CONFIGMAP) ||
        str_eq(configmap, PARENTS_CONFIGMAP) || str_eq(configmap, PRICES_CONFIGMAP))
        return error_set(err, "--policy-configmap: \"%.64s\" cannot be the policy's ConfigMap", configmap);
    for (size_t i = 0; i < given->prefixes.count; i++)
        if (!strchr(given->prefixes.items[i], '/'))
            return error_set(err, "--resource-prefix: \"%.64s\" needs a slash, as in nvidia.com/",
                             given->prefixes.items[i]);
    for (size_t i = 0; i < settings->partition_attributes.count; i++) {
        const char *pair = settings->partition_attributes.items[i], *equals = strchr(pair, '=');
        if (!equals || equals == pair || (equals[1] && !attribute_name_is_valid(equals + 1)))
            return error_set(err, "--partition-attribute: want DRIVER=DOMAIN/NAME or DRIVER=, got \"%.128s\"", pair);
    }
    return true;
}

static bool apply_usage(const struct settings_flags *given, struct settings *settings, struct error *err) {
    size_t digits = given->retention ? strspn(given->retention, "0123456789") : 0;
    if (given->retention && (digits == 0 || digits > 3 || given->retention[digits]))
        return error_set(err, "--usage-retention-months: want a number from 0 to 999, got \"%.64s\"", given->retention);
    if (given->retention)
        settings->usage_retention_months = strtol(given->retention, NULL, 10);
    return settings->usage_interval_ms >= SECOND_MS || error_set(err, "--usage-interval: want at least 1s");
}

bool settings_flags_apply(const struct settings_flags *given, struct settings *settings, struct arena *arena,
                          struct error *err) {
    if (!check_names(given, settings, err) || !apply_usage(given, settings, err))
        return false;
    if (!time_zone_check(settings->time_zone, err))
        return error_wrap(err, "--time-zone");
    if (given->policy_settings || !settings->policy_settings) {
        const char *text = str_or(given->policy_settings, "{}");
        settings->policy_settings = json_parse(arena, text, strlen(text), err);
    }
    if (settings->policy_settings && !cJSON_IsObject(settings->policy_settings))
        error_set(err, "want a JSON object");
    if (!cJSON_IsObject(settings->policy_settings))
        return error_wrap(err, "--policy-settings");
    if (given->failure_policy)
        settings->fail_open = str_eq(given->failure_policy, "Ignore");
    enforcement_parse(given->enforcement, &settings->enforcement);
    if (given->prefixes.count)
        settings->resource_prefixes = given->prefixes;
    if (given->admin_groups.count)
        settings->admin_groups = given->admin_groups;
    if (given->launcher_creators.count)
        settings->launcher_creators = given->launcher_creators;
    if (given->suffixes.count)
        settings->device_class_suffixes = given->suffixes;
    if (given->scheduler_users.count)
        settings->scheduler_users = given->scheduler_users;
    settings->namespace = str_or(given->namespace, settings->namespace);
    settings->operator_user = str_or(given->operator_user, settings->operator_user);
    return true;
}
