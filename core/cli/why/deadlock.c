/* deadlock.c: finds gangs that each have some of their pods, and are refused the rest for what the others hold. */
#include <stdlib.h>

#include "cli/shared/lists.h"
#include "cli/shared/workloads.h"
#include "cli/why/why.h"
#include "codec/gate.h"
#include "codec/pod.h"

struct gang {
    struct index_key key; /* Its namespace and name. */
    struct gang *next;
    const char *namespace;
    struct workload owner;
    struct pods members;
    const cJSON *holder; /* A member that has devices. */
    bool ours;
    struct lack lack;
};

struct search {
    struct why *why;
    struct index index;
    struct gang *gangs;
    struct pods elsewhere;
};

static struct gang *add_member(struct search *search, const cJSON *pod) {
    struct why *why = search->why;
    struct gang_source source = {.name = decode_annotation(pod, GANG_ANNOTATION)};
    source.owner.name = source.name;
    source.owner.size = min64(strtoll(str_or(decode_annotation(pod, GANG_SIZE_ANNOTATION), ""), NULL, 10), INT32_MAX);
    if (pod_is_gated(pod) || why->failed)
        return NULL;
    why->failed |= !source.name && !source_find_gang(why->source, pod, why->arena, &source, why->err);
    if (why->failed || !source.name)
        return NULL;
    const char *namespace = decode_meta(pod).namespace;
    const char *key = WHY_TEXT(why, "%s/%s", namespace, source.name);
    struct gang *gang = index_find(&search->index, NULL, key);
    if (!gang && (gang = ARENA_NEW(why->arena, struct gang, 1))) {
        *gang = (struct gang){{.name = key}, search->gangs, namespace, .owner = source.owner};
        why->arena->failed |= !index_add(&search->index, &gang->key);
        search->gangs = gang;
    }
    if (gang && LIST_APPEND(why->arena, gang->members.items, gang->members.count, pod) && !gang->holder &&
        !pod_is_finished(pod) && why_devices_of(why, pod).count)
        gang->holder = pod;
    return gang;
}

static bool keep_neighbour(void *context, const struct manifest *manifest, struct error *err) {
    struct search *search = context;
    struct why *why = search->why;
    const char *namespace = decode_meta(manifest->object).namespace;
    bool shares = false;
    for (size_t i = 0; i < why->budget_count; i++)
        shares |= explain_is_within(engine_explainer(offline_engine(why->cluster)), namespace,
                                    why->budgets[i].shortfall.tenant);
    if (!shares || str_eq(namespace, why->namespace) || !why_has_place(manifest->object))
        return true;
    struct arena arena = {0};
    struct pod decoded;
    const cJSON *pod;
    bool matters = pod_decode(manifest->object, &arena, &decoded) && decoded.matters;
    arena_free(&arena);
    return !matters ||
           (source_keep(manifest, NULL, why->arena, &pod, err) &&
            (LIST_APPEND(why->arena, search->elsewhere.items, search->elsewhere.count, pod) || error_no_memory(err)));
}

/* Whether it holds devices, and a budget refuses the members that it lacks. This leaves no trace in the answer. */
static bool is_stuck(struct why *why, struct gang *gang) {
    struct workload *owner = &gang->owner;
    if (!gang->holder)
        return false;
    if (!owner->group_count)
        workload_add_group(owner, "", max64(0, owner->size), gang->holder, why->arena);
    gang->lack = why_lack(why, owner, gang->members, true);
    gang->lack.engine_only = why->cluster != NULL; /* The API server cannot be asked what if. */
    struct why trial = *why;
    trial.namespace = gang->namespace;
    trial.reason = NULL;
    trial.link_count = trial.help_count = trial.budget_count = 0;
    bool stuck = why_lack_refused(&trial, &gang->lack, NULL) && str_eq(trial.reason, "OverBudget");
    why->failed |= trial.failed;
    return stuck;
}

static void set_members(struct why *why, const struct gang *gang, bool present) {
    for (size_t i = 0; i < gang->members.count; i++)
        why->failed |= !(present ? offline_put : offline_remove)(why->cluster, gang->members.items[i], why->err);
}

/* With rights in one namespace there is no trying that, and it is taken to be so. */
static bool would_start_without(struct why *why, struct gang *gang, const struct gang *other) {
    if (!why->cluster)
        return true;
    set_members(why, other, false);
    bool starts = !is_stuck(why, gang);
    set_members(why, other, true);
    return starts;
}

static const char *describe(struct why *why, const struct gang *gang) {
    return WHY_TEXT(why, "%s %s/%s has %lld of the %lld pods that it needs",
                    gang->owner.kind ? gang->owner.kind->name : "gang", gang->namespace, gang->owner.name,
                    (long long)(gang->lack.wanted - gang->lack.total), (long long)gang->lack.wanted);
}

static void find_other(struct search *search, struct gang *ours) {
    struct why *why = search->why;
    struct resource pods = resource_of(KIND_POD);
    why->failed |= why->cluster && !source_list(why->source, &pods,
                                                (struct listing){.each = keep_neighbour, .context = search}, why->err);
    for (size_t i = 0; i < search->elsewhere.count; i++)
        add_member(search, search->elsewhere.items[i]);
    for (struct gang *other = search->gangs; other && !why->failed; other = other->next) {
        if (other == ours || !is_stuck(why, other) || !would_start_without(why, ours, other) ||
            !would_start_without(why, other, ours) || !is_stuck(why, ours) || !is_stuck(why, other))
            continue;
        why->help_count -= why->suggests_fewer;
        why_cause(why, "Deadlock",
                  WHY_TEXT(why, "Two gangs block each other: %s, and %s.\n%s", describe(why, ours),
                           describe(why, other), why->message),
                  "Or delete or suspend one of the two, so that the other can start.");
        why_help(why, "With whenFull: Wait on the budget, a gang starts whole or not at all.");
        return;
    }
}

void why_find_deadlock(struct why *why, const cJSON *object) {
    struct workload workload;
    if (!str_eq(why->reason, "OverBudget") || why->waits || why->failed ||
        !source_decode_workload(why->source, object, NULL, why->arena, &workload, why->err) || !workload.kind)
        return;
    struct search search = {.why = why};
    for (size_t i = 0; i < why->object_count; i++) {
        const cJSON *each = why->objects[i];
        struct gang *gang =
            str_eq(json_text(each, "kind"), "Pod") && why_has_place(each) ? add_member(&search, each) : NULL;
        if (gang)
            gang->ours |= workload_made(&workload, workload_makers(each));
    }
    struct gang *ours = search.gangs;
    while (ours && !(ours->ours && is_stuck(why, ours)))
        ours = ours->next;
    if (ours)
        find_other(&search, ours);
    index_free(&search.index);
}
