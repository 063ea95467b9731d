#include "cli/shared/replicas.h"

#include <stdlib.h>

#include "codec/fields.h"
#include "policy/policies.h"

const struct resource LEASES = {"Lease", "leases", {"coordination.k8s.io/v1"}};

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct replica_report *)a)->name, ((const struct replica_report *)b)->name);
}

bool replicas_read(struct source *source, struct arena *arena, struct replicas *replicas, struct error *err) {
    *replicas = (struct replicas){0};
    const cJSON *lease, *annotation;
    if (!source_get(source, &LEASES, source->settings.namespace, PRESENCE_LEASE, arena, &lease, err))
        return false;
    const cJSON *annotations = json_map(lease, "metadata.annotations");
    replicas->items = ARENA_NEW(arena, struct replica_report, json_count(annotations));
    if (!replicas->items)
        return error_no_memory(err);
    int64_t since_ms = (source->remote ? clock_now().unix_ms : source->now_ms) - PRESENCE_STALE_MS;
    for (int live = 1; live >= 0; live--) {
        replicas->live = replicas->count;
        cJSON_ArrayForEach (annotation, annotations) {
            struct replica_report report;
            if (presence_read(annotation, arena, &report) && (report.seen_ms >= since_ms) == live)
                replicas->items[replicas->count++] = report;
        }
        qsort(replicas->items + replicas->live, replicas->count - replicas->live, sizeof *replicas->items, by_name);
    }
    return !arena->failed || error_no_memory(err);
}

struct stored_policy stored_policy_read(const struct source *source, struct arena *arena) {
    struct stored_policy stored = {.present = source->policy_map != NULL};
    if (policies_read_files(source->policy_map, arena, &stored.files, &stored.error)) {
        struct policy_source text = {stored.files, source->settings.policy_settings, source->settings.cozystack};
        policy_free(policy_load(&text, &stored.error));
    }
    if (!arena->failed)
        stored.hash = policy_hash_files(stored.files);
    return stored;
}

/* Flux and Argo CD come first, as they may run Helm. */
const char *stored_policy_manager(const cJSON *map) {
    if (decode_label(map, "kustomize.toolkit.fluxcd.io/name") || decode_label(map, "helm.toolkit.fluxcd.io/name"))
        return "Flux";
    bool argo =
        decode_annotation(map, "argocd.argoproj.io/tracking-id") || decode_label(map, "argocd.argoproj.io/instance");
    const cJSON *entry;
    cJSON_ArrayForEach (entry,
                        json_list(map, "metadata.managedFields")) /* Its older label is one that anyone may use. */
        argo |= str_starts(str_or(json_text(entry, "manager"), ""), "argocd");
    if (argo)
        return "Argo CD";
    bool helm = decode_annotation(map, "meta.helm.sh/release-name") ||
                str_eq(decode_label(map, "app.kubernetes.io/managed-by"), "Helm");
    return helm ? "Helm" : NULL;
}

const char *replicas_policy_difference(const struct replica_report *replica, const struct stored_policy *stored,
                                       struct arena *arena) {
    if (!replica->policy_hash)
        return "it has not read the policy's ConfigMap yet";
    if (!stored->present)
        return "the policy's ConfigMap does not exist, so it keeps what it had";
    if (replica->policy_error)
        return str_or(arena_printf(arena, "the stored policy does not load there: %s", replica->policy_error), "");
    return str_eq(replica->policy_hash, stored->hash.text) ? NULL : "it has not seen the stored policy yet";
}
