#include "admission/gang_sources.h"

#include <inttypes.h>
#include <stdio.h>

#include "admission/private.h"
#include "cluster/accounts.h"
#include "cluster/pods.h"
#include "codec/gate.h"
#include "codec/pod.h"
#include "model/room.h"

enum { MAX_CALLS_FOR_GANGS = 32 };

struct search {
    struct workload_reading reading;
    gang_found *found;
};

/* The facts of a pod or a template, with those of the claims that it gets for itself. False if it has no GPUs. */
static bool read_facts(const struct admission *admission, struct review *review, const struct pod_group *group,
                       struct facts *facts) {
    struct arena *arena = &review->verdict.arena;
    const struct tenant *tenant = tenants_find(admission->cluster, review->namespace);
    struct pod pod = {0};
    bool has_gpus =
        pod_decode(group->pod, arena, &pod) && pods_have_accelerators(admission->cluster, pod.facts.amounts);
    *facts = pod.facts;
    size_t tried = 0;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_list(group->pod, "spec.resourceClaims")) {
        const char *name = json_text(entry, "resourceClaimTemplateName");
        const struct account *template = name ? accounts_find(tenant, KIND_CLAIM_TEMPLATE, name) : NULL;
        struct facts of_claim;
        if (!template || tried++ >= POD_MAX_TEMPLATES || pod_group_lists_claim(group->shared_claims, entry) ||
            !facts_parse(template->object->facts, arena, &of_claim, NULL))
            continue;
        has_gpus |= template->object->accelerators;
        for (size_t i = 0; i < of_claim.request_count; i++)
            facts_add_request(facts, of_claim.requests[i], arena);
    }
    return has_gpus;
}

static struct gang_room room_of_roles(const struct admission *admission, struct review *review,
                                      const struct workload *owner) {
    struct gang_room room = {0};
    struct facts facts;
    for (size_t i = 0; i < owner->group_count; i++)
        if (owner->groups[i].minimum && read_facts(admission, review, &owner->groups[i], &facts))
            room_add(&room, &facts, owner->groups[i].minimum, &review->verdict.arena);
    return room;
}

static bool is_accelerator(const struct admission *admission, struct amount amount) {
    return amount.milli && pods_have_accelerators(admission->cluster, (struct amounts){&amount, 1});
}

/* A PodGroup's total, as so many pods like this one and one with what is left. Empty if it lacks this pod's GPUs. */
static struct gang_room room_of_total(const struct admission *admission, struct review *review,
                                      const struct workload *owner) {
    struct arena *arena = &review->verdict.arena;
    struct gang_room room = {0};
    struct facts own, rest = {0};
    const cJSON *each;
    cJSON_ArrayForEach (each, owner->resources) {
        struct amount amount = {.name = each->string};
        struct amount *slot = decode_quantity(each, ROUND_UP, &amount.milli, NULL) &&
                                      is_accelerator(admission, amount) && rest.amounts.count < AMOUNTS_MAX
                                  ? amounts_slot(&rest.amounts, amount.name, arena)
                                  : NULL;
        if (slot)
            *slot = amount;
    }
    if (!read_facts(admission, review, &(struct pod_group){.pod = review->object}, &own) ||
        !pods_have_accelerators(admission->cluster, own.amounts))
        return room;
    int64_t alike = owner->size ? owner->size : ROOM_MAX_PODS;
    for (size_t i = 0; i < own.amounts.count; i++)
        if (is_accelerator(admission, own.amounts.items[i]))
            alike = min64(alike, amounts_get(rest.amounts, own.amounts.items[i].name) / own.amounts.items[i].milli);
    size_t left = 0;
    for (size_t i = 0; i < rest.amounts.count; i++) {
        struct amount amount = rest.amounts.items[i];
        amount.milli -= alike * amounts_get(own.amounts, amount.name);
        if (amount.milli)
            rest.amounts.items[left++] = amount;
    }
    rest.amounts.count = left;
    rest.affinity = own.affinity;
    room_add(&room, &own, alike, arena);
    room_add(&room, &rest, alike > 0, arena);
    return room;
}

static struct gang_declaration declare(const struct admission *admission, struct review *review,
                                       const struct gang_source *source) {
    const struct workload *owner = &source->owner;
    struct gang_room room = (owner->resources ? room_of_total : room_of_roles)(admission, review, owner);
    struct gang_declaration gang = {source->name, room.pods ? room.pods : min64(owner->size, ROOM_MAX_PODS),
                                    .at_most = !room.pods};
    if (room.count > 1 || (room.pods && owner->resources))
        gang.roles = room_format(&room, &review->verdict.arena);
    return gang.size > 1 ? gang : (struct gang_declaration){0};
}

static void warn(struct workload_reading *reading, const struct workload *owner) {
    struct review *review = reading->review;
    struct asked asked = asked_in(reading->admission, KIND_POD, review, NULL);
    OBJECT(reading->admission, &asked, review, ENFORCE_WARN, "GangUnknown", "gang_unknown",
           VALUE_TEXT("owner_kind", owner->kind ? owner->kind->name : NULL), VALUE_TEXT("owner", owner->name),
           VALUE_FLAG("forbidden", reading->forbidden), VALUE_TEXT("cause", owner->flaw));
}

static void ask(struct workload_reading *reading) {
    struct admission *admission = reading->admission;
    struct review *review = reading->review;
    struct arena *arena = &review->verdict.arena;
    struct gang_source source = {0};
    struct gang_declaration gang = {0};
    bool answered =
        !reading->failure && workloads_gang(workloads_running(admission), &reading->question, arena, &source);
    if (answered && review->maker && workload_is_gang(review->maker)) {
        source = (struct gang_source){.name = review->maker->name, .owner = *review->maker};
    } else if (answered && reading->question.wanted && cluster_may_lag(admission->cluster)) {
        workload_read_wanted(reading, MAX_CALLS_FOR_GANGS);
        return;
    }
    if (answered && source.owner.flaw)
        warn(reading, &source.owner);
    else if (answered && source.name)
        gang = declare(admission, review, &source);
    if (answered && !arena->failed) {
        CONTAINER_OF(reading, struct search, reading)->found(admission, review, &gang);
        return;
    }
    const char *cause =
        reading->failure ? arena_printf(arena, "the pod's owner cannot be read: %s", reading->failure) : NULL;
    review_deny_busy(review, str_or(cause, "out of memory"));
    review->done(review, cluster_now(admission->cluster));
}

void gang_sources_find(struct admission *admission, struct review *review, gang_found *found) {
    const cJSON *pod = review->object;
    struct search *search = decode_annotation(pod, GANG_ANNOTATION) || decode_annotation(pod, GANG_SIZE_ANNOTATION) ||
                                    !workloads_running(admission)
                                ? NULL
                                : ARENA_NEW(&review->verdict.arena, struct search, 1);
    if (!search) {
        found(admission, review, &(struct gang_declaration){0});
        return;
    }
    *search = (struct search){{admission, review, ask, .question = {.pod = pod}}, found};
    ask(&search->reading);
}

void gang_declaration_patch(const struct gang_declaration *gang, const cJSON *pod, struct buf *patch) {
    if (!gang->name)
        return;
    bool has_map = json_map(pod, "metadata.annotations") != NULL;
    char size[24];
    snprintf(size, sizeof size, "%" PRId64, gang->size);
    patch_annotation(patch, &has_map, GANG_ANNOTATION, gang->name);
    patch_annotation(patch, &has_map, GANG_SIZE_ANNOTATION, size);
    if (gang->roles)
        patch_annotation(patch, &has_map, GANG_ROLES_ANNOTATION, gang->roles);
    if (gang->at_most)
        patch_annotation(patch, &has_map, GANG_AT_MOST_ANNOTATION, "true");
}
