#include "cli/cleanup/purge.h"

#include <uv.h>

#include "base/clock.h"
#include "cli/shared/crds.h"
#include "cli/shared/install.h"
#include "cli/shared/lists.h"
#include "cluster/settings.h"
#include "codec/audit.h"
#include "model/names.h"

enum { PATIENCE_MS = 20 * SECOND_MS, POLL_MS = 200 };

static const struct resource EVENTS = {"Event", "events", {"v1"}};

/* Without repeats, in the order in which they were found. */
struct names {
    struct arena *arena;
    struct strings list;
};

static bool add_name(struct names *names, const char *name, struct error *err) {
    /* Names are printed, and only a valid one is sure to be harmless in a terminal. */
    if (!name || !name_is_subdomain(name))
        return error_set(err, "\"%.64s\" is no object's name", str_or(name, ""));
    list_add_new(&names->list, name, names->arena);
    return !names->arena->failed || error_no_memory(err);
}

static bool add_crd(void *names, const struct manifest *crd, struct error *err) {
    const char *group = json_text(crd->object, "spec.group");
    if (!crd_is_ours(crd->object) || !(str_eq(group, "bursar.dev") || str_eq(group, "gpu.cozystack.io")))
        return true;
    return add_name(names, json_text(crd->object, "metadata.name"), err);
}

static bool add_namespace(void *names, const struct manifest *manifest, struct error *err) {
    return add_name(names, json_text(manifest->object, "metadata.namespace"), err);
}

static bool send_delete(struct remote *remote, const struct resource *resource, const char *namespace, const char *name,
                        const char *query, struct error *err) {
    struct error cause = {""};
    struct api_request request = {"DELETE", .path = remote_path(remote, *resource, namespace, name, query)};
    return remote_send(remote, request, NULL, &cause) || remote_status(remote) == 404 ||
           error_set(err, "cannot delete %s %s: %s", name ? resource->kind : "the Events in", str_or(name, namespace),
                     cause.text);
}

static bool await_gone(struct remote *remote, const char *crd, int64_t deadline_ms, struct error *err) {
    for (;; uv_sleep(POLL_MS)) {
        struct arena arena = {0};
        const cJSON *object;
        bool ok = remote_get(remote, &CRDS, NULL, crd, &arena, &object, err), gone = !object;
        arena_free(&arena);
        if (!ok || gone)
            return ok;
        if (clock_now().ms >= deadline_ms)
            return error_set(err, "%s is still being deleted; look for others' finalizers with kubectl get -A %s", crd,
                             crd);
    }
}

static bool delete_crds(struct remote *remote, struct strings crds, bool dry_run, struct error *err) {
    /* Backwards, so that gpubudgets goes last: without bursar.dev, `helm template` takes the rest for another's. */
    for (size_t i = crds.count; i--;) {
        if (!dry_run && !send_delete(remote, &CRDS, NULL, crds.items[i], "", err))
            return false;
        printf("%s %s: %s, with all its objects\n", CRDS.kind, crds.items[i], dry_run ? "would delete" : "deleted");
        fflush(stdout);
    }
    int64_t deadline_ms = clock_now().ms + PATIENCE_MS;
    for (size_t i = 0; !dry_run && i < crds.count; i++)
        if (!await_gone(remote, crds.items[i], deadline_ms, err))
            return false;
    return true;
}

static bool delete_events(struct remote *remote, struct strings namespaces, bool dry_run, struct error *err) {
    for (size_t i = 0; i < namespaces.count; i++) {
        if (!dry_run && !send_delete(remote, &EVENTS, namespaces.items[i], NULL, "?fieldSelector=source%3Dbursar", err))
            return false;
        printf("Namespace %s: %s bursar's Events\n", namespaces.items[i], dry_run ? "would delete" : "deleted");
        fflush(stdout);
    }
    return true;
}

/* These tell of the budgets and classes that are gone, and would be applied to the next ones of the same names. */
static bool delete_maps(struct remote *remote, bool dry_run, struct arena *arena, size_t *steps, struct error *err) {
    static const char *const names[] = {AUDIT_CONFIGMAP, PARENTS_CONFIGMAP, PRICES_CONFIGMAP};
    struct resource maps = resource_of(KIND_CONFIGMAP);
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct names namespaces = {.arena = arena};
        char fields[64];
        snprintf(fields, sizeof fields, "metadata.name=%s", names[i]);
        struct listing ours = {NULL, "app.kubernetes.io/name=bursar", fields, add_namespace, &namespaces};
        if (!remote_list(remote, &maps, ours, err))
            return false;
        for (size_t j = 0; j < namespaces.list.count; j++, ++*steps) {
            if (!dry_run && !send_delete(remote, &maps, namespaces.list.items[j], names[i], "", err))
                return false;
            printf("%s %s/%s: %s\n", maps.kind, namespaces.list.items[j], names[i],
                   dry_run ? "would delete" : "deleted");
        }
    }
    return true;
}

bool purge(struct remote *remote, bool dry_run, size_t *steps, struct error *err) {
    struct arena arena = {0};
    struct names crds = {.arena = &arena}, namespaces = {.arena = &arena};
    struct listing our_crds = {.labels = CRDS_SELECTOR, .each = add_crd, .context = &crds};
    struct listing our_events = {.fields = "source=bursar", .each = add_namespace, .context = &namespaces};
    bool ok = remote_list(remote, &CRDS, our_crds, err) && remote_list(remote, &EVENTS, our_events, err) &&
              delete_events(remote, namespaces.list, dry_run, err) && delete_crds(remote, crds.list, dry_run, err) &&
              delete_maps(remote, dry_run, &arena, steps, err);
    *steps += crds.list.count + namespaces.list.count;
    arena_free(&arena);
    return ok;
}

bool purge_balances(struct remote *remote, bool dry_run, size_t *steps, struct error *err) {
    const char *name = "gpubalances.bursar.dev";
    struct arena arena = {0};
    const cJSON *crd = NULL;
    bool ok = !install_is_gone(remote, &(struct error){""}) || remote_get(remote, &CRDS, NULL, name, &arena, &crd, err);
    struct strings crds = {&name, crd != NULL};
    arena_free(&arena);
    *steps += crds.count;
    return ok && delete_crds(remote, crds, dry_run, err);
}
