/* restart.c: ends each running workload and creates it again, on both sides, to see which would be refused. */
#include <stdlib.h>

#include "cli/diff/diff.h"
#include "cli/shared/lists.h"
#include "cli/shared/simulate.h"
#include "codec/launcher.h"
#include "codec/pod.h"
#include "codec/resource_claim.h"

enum { MAX_OWNERS = 8 };

struct named {
    const char *kind, *name;
};

struct owned {
    struct index_key key; /* KIND/NAMESPACE/NAME */
    struct named owner;
};

/* A pod, or a claim that is made anew with its pod or VMI. Its text is far smaller than its tree. */
struct running {
    const char *namespace, *name, *text;
    struct named top;
};

static const struct column COLUMNS[] = {
    {NULL, "namespace", 0},     {NULL, "kind", 0},    {NULL, "name", 0},   {NULL, "effect", 0},  {NULL, "objects", 0},
    {NULL, "refusedBefore", 0}, {NULL, "refused", 0}, {NULL, "reason", 0}, {NULL, "message", 0}, {0},
};

static bool is_made_again(enum kind kind, const cJSON *object, struct arena *scratch) {
    struct pod pod;
    struct resource_claim claim;
    if (json_text(object, "metadata.deletionTimestamp"))
        return false;
    if (kind == KIND_POD)
        return pod_decode(object, scratch, &pod) && pod.matters && pod_is_charged(&pod) &&
               !(decode_label(object, MIGRATION_LABEL) && !pod.facts.node);
    if (kind == KIND_RESOURCE_CLAIM)
        return str_eq(json_text(decode_owner(object), "kind"), "Pod") &&
               resource_claim_decode(object, scratch, &claim) && !claim.schedulers;
    return kind_is_claim(kind) && claim_mark(object, NULL) && json_text(object, "status.nodeName");
}

/* A pod names its Deployment too, so no ReplicaSet is needed in a snapshot. */
static struct named owner_of(const cJSON *object, struct arena *arena) {
    const cJSON *owner = decode_owner(object);
    const char *kind = json_text(owner, "kind"), *name = json_text(owner, "name");
    const char *dash = name ? strrchr(name, '-') : NULL;
    if (dash && str_eq(kind, "ReplicaSet") && str_eq(dash + 1, decode_label(object, "pod-template-hash")))
        return (struct named){"Deployment", arena_strndup(arena, name, (size_t)(dash - name))};
    return (struct named){arena_strdup(arena, kind), arena_strdup(arena, name)};
}

bool diff_note_running(struct diff *diff, const struct manifest *manifest, struct error *err) {
    struct arena *arena = diff->arena, scratch = {0};
    const cJSON *object = manifest->object;
    struct meta meta = decode_meta(object);
    enum kind kind = source_kind_of(diff->source, manifest);
    bool again = is_made_again(kind, object, &scratch);
    arena->failed |= scratch.failed;
    arena_free(&scratch);
    if (decode_owner(object) && (again || kind != KIND_POD || json_list(object, "spec.resourceClaims"))) {
        struct owned *owned = ARENA_NEW(arena, struct owned, 1);
        const char *key = arena_printf(arena, "%s/%s/%s", manifest->kind, meta.namespace, meta.name);
        if (owned && key)
            *owned = (struct owned){{NULL, key}, owner_of(object, arena)};
        arena->failed |= !owned || !key || !index_add(&diff->known, &owned->key);
    }
    if (again) {
        struct buf text = {0};
        json_put_tree(&text, object);
        const char *name = arena_strdup(arena, meta.name);
        struct running running = {arena_strdup(arena, meta.namespace),
                                  name,
                                  arena_strdup(arena, buf_text(&text)),
                                  {kind_info[kind].name, name}};
        LIST_APPEND(arena, diff->running, diff->running_count, running);
        arena->failed |= text.failed;
        buf_free(&text);
    }
    return !arena->failed || error_no_memory(err);
}

static void climb(struct diff *diff, struct running *running, struct buf *key) {
    for (int depth = 0; depth < MAX_OWNERS; depth++) {
        buf_truncate(key, 0);
        buf_printf(key, "%s/%s/%s", running->top.kind, running->namespace, running->top.name);
        const struct owned *owned = index_find(&diff->known, NULL, buf_text(key));
        if (!owned)
            return;
        running->top = owned->owner;
    }
}

static int by_workload(const struct running *a, const struct running *b) {
    int order = strcmp(a->namespace, b->namespace);
    order = order ? order : strcmp(a->top.kind, b->top.kind);
    return order ? order : strcmp(a->top.name, b->top.name);
}

static int by_workload_and_name(const void *a, const void *b) {
    int order = by_workload(a, b);
    return order ? order : strcmp(((const struct running *)a)->name, ((const struct running *)b)->name);
}

struct member {
    const cJSON *stored, *fresh;
    const cJSON *gated; /* For the launcher of a VM with claims, which is judged when its gate is lifted. */
    bool bound;         /* A template claim, which the binder checks with no word from admission.lua. */
};

struct outcome_of_restart {
    int64_t refused, waiting;
    const char *reason, *message; /* The first. */
};

static bool submit(struct diff *diff, enum side side, const struct member *member, struct outcome_of_restart *outcome,
                   struct arena *scratch, struct error *err) {
    struct verdict verdict;
    struct submission submission = {member->fresh, member->gated, .dry_run = member->gated != NULL};
    if (!simulate_create(diff->clusters[side], &diff->source->settings, submission, &verdict, err))
        return false;
    if (verdict.message && !(member->bound && str_starts(verdict.reason, "Policy")) && !outcome->refused++) {
        outcome->reason = verdict.reason;
        outcome->message = arena_strdup(scratch, verdict.message);
    }
    if (verdict.wait_reason && !outcome->waiting++ && !outcome->refused) {
        outcome->reason = verdict.wait_reason;
        outcome->message = arena_strdup(scratch, verdict.wait_text);
    }
    verdict_free(&verdict);
    return true;
}

/* Ends them all, creates them one by one, and puts back what was there. */
static bool restart(struct diff *diff, enum side side, const struct member *members, size_t count,
                    struct outcome_of_restart *outcome, struct arena *scratch, struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = !members[i].gated || submit(diff, side, &members[i], outcome, scratch, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = offline_remove(diff->clusters[side], members[i].stored, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = members[i].gated || submit(diff, side, &members[i], outcome, scratch, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = offline_put(diff->clusters[side], members[i].stored, err);
    return ok;
}

static struct member member_of(const struct running *running, struct arena *scratch) {
    struct member member = {.stored = json_parse_pruned(scratch, running->text, strlen(running->text), NULL)};
    scratch->failed |= !member.stored;
    member.bound = kind_is_claim(kind_named(str_or(json_text(member.stored, "kind"), "")));
    member.fresh = simulate_object(member.stored, (struct overrides){.no_labels = member.bound}, scratch);
    if (!member.bound && decode_vmi_owner(member.stored) &&
        str_eq(decode_label(member.stored, REFERENCE_LABEL), "true"))
        member.gated = simulate_object(member.stored, (struct overrides){.gates = GATES_OURS}, scratch);
    return member;
}

static bool compare(struct diff *diff, const struct running *first, size_t count, struct table *table, size_t *worse,
                    struct error *err) {
    struct arena scratch = {0};
    struct member *members = ARENA_NEW(&scratch, struct member, count);
    struct outcome_of_restart before = {0}, after = {0};
    bool ok = members || error_no_memory(err);
    for (size_t i = 0; ok && i < count; i++) {
        members[i] = member_of(&first[i], &scratch);
        ok = scratch.failed ? error_no_memory(err) : simulate_defaults(diff->source, &members[i].fresh, &scratch, err);
    }
    ok = ok && restart(diff, BEFORE, members, count, &before, &scratch, err) &&
         restart(diff, AFTER, members, count, &after, &scratch, err);
    if (ok && (before.refused || after.refused || after.waiting > before.waiting)) {
        *worse += after.refused > before.refused || after.refused + after.waiting > before.refused + before.waiting;
        table_text(table, first->namespace);
        table_text(table, first->top.kind);
        table_text(table, first->top.name);
        table_text(table, after.refused > before.refused ? "Refused"
                          : after.refused                ? "StillRefused"
                          : after.waiting                ? "Waiting"
                                                         : "Admitted");
        table_integer(table, (int64_t)count);
        table_integer(table, before.refused);
        table_integer(table, after.refused);
        table_text(table, after.reason);
        table_text(table, after.message);
    }
    ok = ok && (!scratch.failed || error_no_memory(err));
    arena_free(&scratch);
    return ok || error_wrap(err, "%s %s/%s", first->top.kind, first->namespace, first->top.name);
}

bool diff_restart_all(struct diff *diff, struct table *table, size_t *worse, struct error *err) {
    struct running *all = diff->running;
    struct buf key = {0};
    table->columns = COLUMNS;
    for (size_t i = 0; i < diff->running_count; i++)
        climb(diff, &all[i], &key);
    bool ok = !key.failed || error_no_memory(err);
    buf_free(&key);
    if (diff->running_count)
        qsort(all, diff->running_count, sizeof *all, by_workload_and_name);
    for (size_t first = 0, end = 0; ok && first < diff->running_count; first = end) {
        while (end < diff->running_count && !by_workload(&all[first], &all[end]))
            end++;
        ok = compare(diff, &all[first], end - first, table, worse, err) && !offline_gave_up(diff->clusters[AFTER], err);
    }
    return ok;
}
