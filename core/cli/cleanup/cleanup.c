/* cleanup.c: removes what only a running operator would: its finalizers and its scheduling gates. */
#include "cli/cleanup/purge.h"
#include "cli/shared/command.h"
#include "cli/shared/crds.h"
#include "cli/shared/install.h"
#include "cli/shared/lists.h"
#include "codec/gate.h"
#include "model/claim.h"
#include "model/names.h"

enum { ATTEMPTS = 5 };

/* A list in an object from which an entry is removed. */
struct place {
    const char *what, *path, *pointer;
    const char *key; /* Of an entry's name; NULL if the entry is its name. */
};
static const struct place FINALIZERS = {"finalizer", "metadata.finalizers", "/metadata/finalizers", NULL};
static const struct place GATES = {"scheduling gate", "spec.schedulingGates", "/spec/schedulingGates", "name"};

/* What is removed from the objects of one kind. */
struct target {
    enum kind kind;
    const struct place *place;
    const char *entry;
    enum kind owner; /* The entry is ours unless this kind's CRD is someone else's. KIND_COUNT for none. */
};

struct found {
    struct target target;
    const char *namespace, *name;
};

struct cleanup {
    bool dry_run, purge;
    struct remote *remote;
    struct arena *arena;
    const struct target *target; /* Of the list under way. */
    struct found *found;
    size_t found_count;
};

static bool is_ours(const struct target *target, const cJSON *entry) {
    const char *key = target->place->key;
    return str_eq(cJSON_GetStringValue(key ? json_get(entry, key) : entry), target->entry);
}

static bool has_ours(const struct target *target, const cJSON *object) {
    const cJSON *entries = json_list(object, target->place->path), *entry;
    cJSON_ArrayForEach (entry, entries)
        if (is_ours(target, entry))
            return true;
    return false;
}

static bool remember(void *context, const struct manifest *manifest, struct error *err) {
    struct cleanup *cleanup = context;
    const struct target *target = cleanup->target;
    const cJSON *object = manifest->object;
    if (!has_ours(target, object))
        return true;
    const char *namespace = json_text(object, "metadata.namespace"), *name = json_text(object, "metadata.name");
    /* Names are printed, and only a valid one is sure to be harmless in a terminal. */
    if (!name || !name_is_subdomain(name) || (namespace && !name_is_label(namespace)))
        return error_set(err, "\"%.64s\" in \"%.64s\" is no object's name", str_or(name, ""), str_or(namespace, ""));
    struct arena *arena = cleanup->arena;
    struct found found = {*target, namespace ? arena_strdup(arena, namespace) : NULL, arena_strdup(arena, name)};
    return (LIST_APPEND(arena, cleanup->found, cleanup->found_count, found) && !arena->failed) || error_no_memory(err);
}

/* Every page is read before anything is changed, so that the list cannot expire meanwhile. */
static bool find(struct cleanup *cleanup, const struct target *target, struct error *err) {
    struct resource resource = resource_of(target->kind);
    size_t before = cleanup->found_count;
    bool foreign = false;
    cleanup->target = target;
    if (!remote_list(cleanup->remote, &resource, (struct listing){.each = remember, .context = cleanup}, err) ||
        (cleanup->found_count > before && target->owner != KIND_COUNT &&
         !crd_check_owner(cleanup->remote, target->owner, &foreign, err)))
        return false;
    if (foreign) {
        printf("Every %s keeps its %s %s, since another controller has the kind %s.\n", resource.kind,
               target->place->what, target->entry, kind_info[target->owner].name);
        cleanup->found_count = before;
    }
    return true;
}

/* The resourceVersion is the write's precondition, so the indices are those of the stored object. */
static void put_patch(struct buf *out, const struct target *target, const cJSON *object) {
    buf_puts(out, "[{\"op\":\"replace\",\"path\":\"/metadata/resourceVersion\",\"value\":");
    json_put_text(out, json_text(object, "metadata.resourceVersion"));
    const cJSON *entries = json_list(object, target->place->path), *entry;
    size_t kept = 0;
    cJSON_ArrayForEach (entry, entries) {
        if (is_ours(target, entry))
            buf_printf(out, "},{\"op\":\"remove\",\"path\":\"%s/%zu\"", target->place->pointer, kept);
        else
            kept++;
    }
    buf_puts(out, "}]");
}

enum removal { REMOVED, ALREADY_GONE, CHANGED_MEANWHILE, REFUSED, UNREACHABLE };

static enum removal try_to_remove(struct remote *remote, const struct found *found, struct error *err) {
    struct buf body = {0};
    struct arena arena = {0};
    const char *path = remote_path(remote, resource_of(found->target.kind), found->namespace, found->name, "");
    const cJSON *object = remote_json(remote, (struct api_request){"GET", .path = path}, &arena, err);
    bool ours = object && has_ours(&found->target, object);
    if (ours)
        put_patch(&body, &found->target, object);
    struct api_request patch = {"PATCH", body.failed ? NULL : path, "application/json-patch+json", .body = body.data};
    bool removed = ours && remote_send(remote, patch, NULL, err);
    int status = object && !ours ? 404 : remote_status(remote);
    arena_free(&arena);
    buf_free(&body);
    if (removed)
        return REMOVED;
    return status == 404 ? ALREADY_GONE : status == 409 ? CHANGED_MEANWHILE : status ? REFUSED : UNREACHABLE;
}

static void print_line(const struct found *found, const char *action) {
    const struct target *target = &found->target;
    printf("%s %s%s%s: %s %s %s\n", kind_info[target->kind].name, str_or(found->namespace, ""),
           found->namespace ? "/" : "", found->name, action, target->place->what, target->entry);
    fflush(stdout);
}

static struct target finalizer_of(enum kind kind) {
    return (struct target){kind, &FINALIZERS, kind_info[kind].finalizer, kind};
}

/* One object that cannot be changed does not hold up the others. */
static bool clean(struct cleanup *cleanup, struct error *err) {
    const struct target targets[] = {
        finalizer_of(KIND_CLAIM),
        finalizer_of(KIND_DEVICE),
        finalizer_of(KIND_CLASS),
        {KIND_POD, &GATES, CLAIMS_GATE, KIND_CLAIM},
        {KIND_POD, &GATES, BUDGET_GATE, KIND_COUNT},
    };
    for (size_t i = 0; i < ARRAY_LEN(targets); i++)
        if (!find(cleanup, &targets[i], err))
            return false;
    size_t failures = 0;
    for (size_t i = 0; i < cleanup->found_count; i++) {
        const struct found *found = &cleanup->found[i];
        struct error cause = {""};
        enum removal outcome = cleanup->dry_run ? REMOVED : CHANGED_MEANWHILE;
        for (int attempt = 0; attempt < ATTEMPTS && outcome == CHANGED_MEANWHILE; attempt++)
            outcome = try_to_remove(cleanup->remote, found, &cause);
        if (outcome == REMOVED || outcome == ALREADY_GONE) {
            print_line(found, cleanup->dry_run ? "would remove" : outcome == REMOVED ? "removed" : "no longer has");
            continue;
        }
        print_line(found, "FAILED to remove");
        if (outcome == UNREACHABLE)
            return error_set(err, "stopped after %zu of %zu objects: %s", i, cleanup->found_count, cause.text);
        if (!failures++)
            *err = cause;
    }
    return !failures || error_wrap(err, "%zu of %zu objects failed, the first with", failures, cleanup->found_count);
}

static bool run(struct cleanup *cleanup, struct error *err) {
    if (cleanup->purge && !cleanup->dry_run && !install_is_gone(cleanup->remote, err))
        return error_wrap(err, "nothing was changed");
    if (!clean(cleanup, err))
        return false;
    size_t steps = cleanup->found_count;
    if (!(cleanup->purge ? purge : purge_balances)(cleanup->remote, cleanup->dry_run, &steps, err))
        return false;
    if (!steps)
        puts("Nothing to clean up.");
    return true;
}

static const struct command_help HELP = {
    "Removes bursar's finalizers from every GPUClass, GPUClaim and GPUDevice, and its scheduling gates from every\n"
    "pod. Run it after `helm uninstall`: a running operator puts the finalizers back. It then also deletes the\n"
    "GPUBalances, which would go out of date.\n"
    "It exits with 1 if anything may be left, and is safe to run again.",
    .examples = "bursar cleanup --dry-run\n"
                "helm uninstall bursar -n bursar-system && bursar cleanup\n"
                "bursar cleanup --purge\n",
};

int command_cleanup(struct invocation *call, struct error *err) {
    struct cleanup cleanup = {.arena = &call->arena};
    const struct flag flags[] = {
        FLAGS_OF(source_first_flags(&call->source, KUBECONFIG_FLAGS)),
        {"dry-run", FLAG_BOOL, &cleanup.dry_run, NULL, "Print what would be removed, and change nothing."},
        {"purge", FLAG_BOOL, &cleanup.purge, NULL,
         "Also delete bursar's Events and CRDs, and so every budget, class, claim and usage record."},
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    cleanup.remote = call->source.remote = remote_open(call->source.kubeconfig, err);
    return !cleanup.remote ? EXIT_USAGE : run(&cleanup, err) ? EXIT_YES : EXIT_NO;
}
