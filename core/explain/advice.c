#include "explain/advice.h"

#include <stdlib.h>

#include "cluster/claims.h"
#include "cluster/nodes.h"
#include "cluster/pods.h"
#include "cluster/vmis.h"
#include "codec/gate.h"
#include "codec/pod.h"
#include "explain/fit.h"
#include "explain/private.h"
#include "explain/waiting.h"

bool advice_is_about(const struct account *account, const struct workload *workload) {
    const struct claim_record *record = claim_of(account);
    if (record)
        return workload->vmi && record->claim.marked && str_eq(record->claim.owner, workload->name);
    return account->object && workload_made(workload, account->object->makers);
}

bool advice_present_use(const struct tenant *tenant, const struct workload *workload, struct workload_use *present) {
    const struct vmi_group *group = workload->vmi ? vmi_groups_find(tenant, workload->name) : NULL;
    bool ok = !group || tally_merge(&present->charge, &group->shared, -1);
    for (const struct account *each = tenant ? tenant->accounts : NULL; ok && each; each = each->hh.next) {
        if (!advice_is_about(each, workload))
            continue;
        present->pods += account_kind(each) == KIND_POD && account_stays(each);
        present->claims += account_kind(each) == KIND_RESOURCE_CLAIM && account_stays(each);
        ok = tally_merge(&present->charge, &each->charge, 1);
    }
    return ok;
}

static int64_t whole_pods(const struct demand *demand) {
    const struct workload_use *has = &demand->present;
    int64_t by_claims = demand->claims ? has->claims / demand->claims : has->pods;
    return demand->pod_priced ? min64(has->pods, by_claims) : by_claims;
}

static int64_t old_pods(const struct demand *demand) {
    return demand->present.pods ? demand->present.pods : demand->present.claims / max64(1, demand->claims);
}

int64_t demand_met(const struct demand *demand) {
    return min64(demand->count, demand->renews ? demand->returned : whole_pods(demand));
}

static int64_t pods_at_once(const struct demand *demand) {
    const struct workload *workload = demand->workload;
    if (demand->gang_pods)
        return demand->gang_pods;
    return workload->group_count ? max64(1, gang_size(workload->groups->pod)) : 1;
}

/* The firmest that is about room. Its tenant is NULL if there is none. */
static struct objection find_excess(const struct decision *decision) {
    const struct objection *found = NULL;
    for (const struct objection *each = decision->objections; each != decision->objections + decision->count; each++)
        if (each->bound && !each->of_hours && (!found || each->enforcement >= found->enforcement))
            found = each;
    return found ? *found : (struct objection){0};
}

/* Clears *ok when out of memory. */
static struct objection try_count(const struct explainer *explainer, struct branch *branch, const struct demand *demand,
                                  int64_t count, const struct tally *remove, bool *ok) {
    struct charges charges;
    *ok &= charges_of_trial(&demand->unit, count, remove, &charges);
    charges.user = demand->user;
    struct decision decision = tenant_decide(explainer->cluster, branch, charges);
    struct objection excess = find_excess(&decision);
    if (excess.tenant)
        excess.used = budget_use(scope_of(excess.tenant, excess.user).used, remove, excess.bound->counter, SHARE_ALL);
    tally_free(&charges.add);
    tally_free(&charges.remove);
    return excess;
}

int64_t advice_room_by_eviction(const struct explainer *explainer, struct branch *branch, const struct tally *unit,
                                const struct tally *remove, const cJSON *pod, int64_t room, int64_t wanted) {
    for (int64_t tried = room + 1; room < wanted; tried = wanted - (wanted - room) / 2) {
        struct charges charges;
        if (charges_of_trial(unit, tried, remove, &charges) && explain_would_reclaim(explainer, branch, &charges, pod))
            room = tried;
        else
            wanted = tried - 1;
        tally_free(&charges.add);
        tally_free(&charges.remove);
    }
    return room;
}

/* Finds the firmest limit that `wanted` more pods would pass with `remove` gone, and words it. */
static bool try_more(struct explainer *explainer, struct branch *branch, const struct demand *demand, int64_t wanted,
                     const struct tally *remove, struct advice *advice) {
    bool ok = true;
    struct objection found = try_count(explainer, branch, demand, max64(0, wanted), remove, &ok), *excess = &found;
    if (!found.tenant)
        return ok;
    int64_t personal =
        demand->user ? budget_room_for(branch, demand->user, &demand->unit, remove, found.enforcement) : INT64_MAX;
    int64_t at_once = min64(
        personal, budget_room(cluster_budgets(explainer->cluster), branch, &demand->unit, remove, found.enforcement));
    const cJSON *pod = demand->workload->group_count ? demand->workload->groups->pod : NULL;
    int64_t room =
        advice_room_by_eviction(explainer, branch, &demand->unit, remove, pod, at_once, min64(wanted, personal));
    advice->evicts |= room > at_once;
    if (room >= wanted || !(found = try_count(explainer, branch, demand, room + 1, remove, &ok)).tenant)
        return ok;
    advice->cause = found.reason;
    const struct workload *workload = demand->workload;
    advice->reason = advice->of_rollout ? "SurgeOverBudget" : "WorkloadOverBudget";
    advice->enforcement = excess->enforcement;
    advice->stalls |= advice->of_rollout && !workload->unavailable && wanted - room >= min64(workload->surge, wanted);
    int64_t each = tally_get(&demand->unit, excess->bound->counter, SHARE_ALL), gang = pods_at_once(demand);
    advice->waits = excess->enforcement == ENFORCE_DENY && budget_waits(cluster_budgets(explainer->cluster), branch);
    advice->too_large =
        advice->waits && (demand->gang_pods ? budget_too_small(branch, demand->user, &demand->gang_price).tenant != NULL
                                            : excess->bound->milli / gang < each);
    if (!advice->of_rollout)
        advice->fit = advice->waits && advice->fit + room < gang ? demand_met(demand) : advice->fit + room;
    EXPLAIN(explainer, &((struct asked){KIND_POD, workload->namespace, .name = workload->name}),
            advice->of_rollout ? "surge_over_budget" : "workload_over_budget", &advice->text,
            VALUE_TEXT("workload_kind", workload->kind->name),
            VALUE_INTEGER("fits", advice->of_rollout ? room : advice->fit),
            VALUE_INTEGER("count", advice->of_rollout ? wanted : demand->count), VALUE_FLAG("stalls", advice->stalls),
            VALUE_TEXT("tenant", excess->tenant->name), VALUE_TEXT("key", excess->bound->key),
            VALUE_TEXT("enforcement", enforcement_name(advice->enforcement)),
            VALUE_AMOUNT("limit", excess->bound->milli), VALUE_AMOUNT("used", excess->used),
            VALUE_AMOUNT("planned", budget_use(scope_of(excess->tenant, excess->user).used, remove,
                                               excess->bound->counter, SHARE_PLANNED)),
            VALUE_AMOUNT("each", each), VALUE_FLAG("waits", advice->waits), VALUE_FLAG("too_large", advice->too_large),
            VALUE_INTEGER("gang_size", gang), VALUE_TEXT("reason", excess->reason),
            VALUE_FLAG("evicts", advice->evicts), VALUE_TEXT("user", excess->user));
    return ok;
}

/* The last old pod goes only once enough new ones run. Where the new are dearer, that is the tightest step. */
static bool try_last_step(struct explainer *explainer, struct branch *branch, const struct demand *demand, int64_t old,
                          const struct tally *remove, struct advice *advice) {
    struct tally gone = {0};
    struct advice last = {advice->fit, .of_rollout = true, .stalls = true};
    const struct tally *charge = &demand->present.charge;
    bool ok = tally_merge(&gone, remove, 1);
    for (uint32_t i = 0; i < charge->count; i++)
        ok &= tally_add(&gone, charge->items[i].counter, charge->items[i].share,
                        charge->items[i].milli - charge->items[i].milli / old);
    ok &= try_more(explainer, branch, demand, demand->count - demand->returned - demand->workload->unavailable, &gone,
                   &last);
    tally_free(&gone);
    bool graver = last.enforcement && last.enforcement >= advice->enforcement;
    buf_free(graver ? &advice->text : &last.text);
    if (graver)
        *advice = last;
    return ok;
}

bool advice_give(struct explainer *explainer, struct branch *branch, const struct demand *demand,
                 const struct tally *remove, struct advice *advice) {
    const struct workload *workload = demand->workload;
    *advice = (struct advice){.fit = demand_met(demand)};
    struct tally freed = {0};
    bool ok = tally_merge(&freed, remove, 1) && (!demand->renews || tally_merge(&freed, &demand->present.charge, 1)) &&
              try_more(explainer, branch, demand, demand->count - advice->fit, &freed, advice);
    tally_free(&freed);
    if (!ok || advice->enforcement)
        return ok;
    advice->fit = demand->count;
    /* The controller starts new pods until the old and the new together are the count and the surge. */
    int64_t old = old_pods(demand);
    advice->of_rollout = demand->renews && workload->rolls && old;
    return !advice->of_rollout ||
           (try_more(explainer, branch, demand,
                     min64(demand->count, demand->count + workload->surge - old) - demand->returned, remove, advice) &&
            (advice->stalls || try_last_step(explainer, branch, demand, old, remove, advice)));
}

static bool price_references(struct explainer *explainer, const struct tenant *tenant, struct demand *demand) {
    struct references references = demand->workload->references;
    bool ok = true;
    for (size_t i = 0; ok && i < references.count; i++) {
        struct reference wanted = references.items[i];
        const struct claim_record *named = wanted.claim ? claim_of(claims_find(tenant, wanted.claim)) : NULL;
        if (named && !claim_is_charged(&named->claim))
            wanted = (struct reference){NULL, named->claim.class, named->claim.count};
        const struct class *class = wanted.claim ? NULL : classes_find(explainer->pricing->classes, wanted.class);
        ok = !class || !class->resource || price_class(explainer->pricing, class, wanted.count * MILLI, &demand->unit);
    }
    return ok;
}

const struct account *advice_shared_claim(const struct tenant *tenant, const cJSON *pod, const cJSON *entry) {
    const char *group = json_text(pod, POD_GROUP_NAME), *name = json_text(entry, "name");
    if (!group || !name)
        return NULL;
    struct makers wanted = makers_of_shared_claim(group, name);
    for (const struct account *each = tenant->accounts; each; each = each->hh.next)
        if (account_kind(each) == KIND_RESOURCE_CLAIM && each->object &&
            memcmp(each->object->makers.marks, wanted.marks, sizeof wanted.marks) == 0)
            return each;
    return NULL;
}

/* What the claim from an entry's template adds to: the price of each pod, `shared`, or NULL if it is charged already.
 * No PodGroup is cached. So until it or a pod has a claim, one is all that the pods are sure to need. */
static struct tally *payer_of(const struct tenant *tenant, struct demand *demand, const cJSON *entry,
                              struct tally *shared) {
    const struct pod_group *group = demand->workload->groups;
    if (pod_group_lists_claim(group->shared_claims, entry))
        return demand->renews ? shared : NULL;
    if (advice_shared_claim(tenant, group->pod, entry))
        return NULL;
    return json_text(group->pod, POD_GROUP_NAME) && !demand->present.claims ? shared : &demand->unit;
}

/* A gated pod is free, but Kubernetes makes its claims all the same. */
static bool price(struct explainer *explainer, const struct tenant *tenant, struct demand *demand,
                  struct tally *shared) {
    const cJSON *object = demand->workload->groups->pod, *entry;
    struct arena arena = {0};
    struct pod pod;
    bool ok = pod_decode(object, &arena, &pod);
    demand->pod_priced = ok && !pod.gated && pods_are_guarded(explainer->cluster, pod.facts.amounts);
    ok = ok && (!demand->pod_priced || accounts_price_facts(explainer->cluster, &pod.facts, &demand->unit));
    bool preemptible = ok && pod_is_preemptible(explainer->cluster, (struct tenant *)tenant, &pod.facts);
    arena_free(&arena);
    /* A pod pays for its claims only if it goes through the queue. Otherwise they are firm. */
    bool pays = tenant_waits(explainer->cluster, (struct tenant *)tenant);
    ok = ok && (!preemptible || pays || price_mark_preemptible(&demand->unit));
    size_t tried = 0;
    cJSON_ArrayForEach (entry, json_list(object, "spec.resourceClaims")) {
        const char *name = json_text(entry, "resourceClaimTemplateName");
        const struct account *template = name ? accounts_find(tenant, KIND_CLAIM_TEMPLATE, name) : NULL;
        struct tally *payer = template && tried++ < POD_MAX_TEMPLATES ? payer_of(tenant, demand, entry, shared) : NULL;
        demand->claims += payer == &demand->unit;
        ok = ok && (!payer || accounts_price(explainer->cluster, template->object->facts, payer));
    }
    return ok && (!preemptible || !pays || price_mark_preemptible(&demand->unit)) &&
           price_references(explainer, tenant, demand);
}

/* What lets no new pod start at all goes before any other advice that is no firmer. */
static void advise_on_start(struct explainer *explainer, struct tenant *tenant, const struct demand *demand,
                            struct advice *advice) {
    struct decision decision = tenant_decide(explainer->cluster, &tenant->branch,
                                             (struct charges){.start = demand->unit, .user = demand->user});
    const struct objection *gravest = decision_gravest(&decision);
    if (!gravest || gravest->enforcement < advice->enforcement)
        return;
    struct buf cause = {0};
    struct asked asked = {KIND_POD, tenant->name, demand->workload->name, .tenant = tenant};
    buf_free(&advice->text);
    *advice = (struct advice){demand_met(demand), gravest->enforcement, .reason = gravest->reason, gravest->reason};
    explain_cause(explainer, &asked, &decision, gravest, gravest->of_hours ? &cause : &advice->text);
    if (gravest->of_hours)
        EXPLAIN(explainer, &asked, bound_is_money(gravest->bound) ? "workload_money_spent" : "workload_hours_spent",
                &advice->text, VALUE_TEXT("workload_kind", demand->workload->kind->name),
                VALUE_TEXT("enforcement", enforcement_name(gravest->enforcement)),
                VALUE_FLAG("waits", budget_waits(cluster_budgets(explainer->cluster), &tenant->branch)),
                VALUE_RENEWS(explainer, objection_scope(gravest).hours->period),
                VALUE_TEXT("tenant", gravest->tenant->name), VALUE_TEXT("user", gravest->user),
                VALUE_TEXT("cause", buf_text(&cause)));
    buf_free(&cause);
}

/* The pods that an undo returns to are not replaced. */
static bool spare_returned(const struct tenant *tenant, struct demand *demand) {
    if (!demand->returns_to)
        return true;
    struct demand kept = {.pod_priced = demand->pod_priced, .claims = demand->claims};
    struct workload set = {workload_kind_named("ReplicaSet"), .name = demand->returns_to};
    bool ok = advice_present_use(tenant, &set, &kept.present) &&
              tally_merge(&demand->present.charge, &kept.present.charge, -1);
    demand->present.pods = max64(0, demand->present.pods - kept.present.pods);
    demand->present.claims = max64(0, demand->present.claims - kept.present.claims);
    demand->returned = whole_pods(&kept);
    tally_free(&kept.present.charge);
    return ok;
}

bool advice_fits(const struct explainer *explainer, struct branch *branch, const struct tally *price) {
    struct decision decision = tenant_decide(explainer->cluster, branch, (struct charges){.add = *price});
    return !find_excess(&decision).tenant;
}

bool advice_on(struct explainer *explainer, struct demand *demand, struct advice *advice) {
    *advice = (struct advice){.fit = demand->count};
    struct tenant *tenant = tenants_find(explainer->cluster, demand->workload->namespace);
    if (!explain_knows_use(explainer, tenant))
        return false;
    struct tally shared = {0}, remove = {0};
    demand->user = str_or(demand->user, demand->workload->user);
    bool ok = advice_present_use(tenant, demand->workload, &demand->present) &&
              price(explainer, tenant, demand, &shared) && spare_returned(tenant, demand);
    /* If the shared claims do not fit, each pod lacks them. */
    ok = ok && (advice_fits(explainer, &tenant->branch, &shared) ? tally_merge(&remove, &shared, -1)
                                                                 : tally_merge(&demand->unit, &shared, 1));
    ok = ok && advice_give(explainer, &tenant->branch, demand, &remove, advice) &&
         tally_merge(&demand->unit, &shared, 1);
    if (ok && demand->count > demand_met(demand) && (demand->pod_priced || demand->unit.count))
        advise_on_start(explainer, tenant, demand, advice);
    tally_free(&remove);
    tally_free(&shared);
    tally_free(&demand->unit);
    tally_free(&demand->present.charge);
    return ok;
}

bool advice_on_roles(struct explainer *explainer, const struct workload *workload, struct advice *advice) {
    *advice = (struct advice){0};
    struct tenant *tenant = tenants_find(explainer->cluster, workload->namespace);
    struct workload_use present = {0};
    struct tally *prices = calloc(workload->group_count + 1, sizeof *prices);
    bool ok = prices && explain_knows_use(explainer, tenant) &&
              (workload->beside_old || advice_present_use(tenant, workload, &present));
    int64_t total = 0, fit = 0, gang_pods = 0;
    struct tally gang_price = {0};
    for (size_t i = 0; ok && i < workload->group_count; i++) {
        struct demand role = {&(struct workload){.groups = &workload->groups[i]}, .renews = true};
        ok = price(explainer, tenant, &role, &prices[workload->group_count]);
        prices[i] = role.unit;
        total = min64(INT32_MAX, total + (prices[i].count ? workload->groups[i].count : 0));
        int64_t together = prices[i].count && workload_is_gang(workload) ? workload->groups[i].minimum : 0;
        gang_pods += together;
        ok = ok && tally_merge(&gang_price, &prices[i], (int)together);
    }
    /* Each role meets the budgets with what the workload has taken out, and the roles before it put in. */
    struct tally *remove = &present.charge;
    for (size_t i = 0; ok && !advice->enforcement && i < workload->group_count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++)
            if (workload->groups[earlier].ends_before == i)
                ok &= tally_merge(remove, &prices[earlier], (int)workload->groups[earlier].count);
        int64_t count = prices[i].count ? workload->groups[i].count : 0;
        advice->fit = fit;
        ok = ok &&
             try_more(explainer, &tenant->branch,
                      &(struct demand){workload, total, prices[i], .gang_pods = gang_pods, gang_price,
                                       .user = workload->user},
                      count, remove, advice) &&
             tally_merge(remove, &prices[i], -(int)count);
        fit += count;
    }
    for (size_t i = 0; prices && i <= workload->group_count; i++)
        tally_free(&prices[i]);
    free(prices);
    tally_free(&gang_price);
    tally_free(remove);
    return ok;
}

bool advice_on_nodes(struct explainer *explainer, const struct demand *demand, const struct advice *advice,
                     struct buf *text) {
    const struct workload *workload = demand->workload;
    bool refused = advice->enforcement == ENFORCE_DENY && (advice->stalls || advice->fit == demand_met(demand));
    if (refused || advice->evicts || !demand->pod_priced || demand->count == demand_met(demand) ||
        !cluster_count(explainer->cluster, KIND_NODE))
        return false;
    struct arena arena = {0};
    struct pod pod = {0};
    struct buf cause = {0};
    struct asked asked =
        asked_about(explainer, KIND_POD, workload->namespace, workload->name, workload->groups->pod, &pod.facts);
    enum obstacle obstacle = pod_decode(asked.object, &arena, &pod) && !pod_is_overconstrained(asked.object)
                                 ? fit_explain(explainer, &asked, &cause)
                                 : OBSTACLE_NONE;
    /* Busy nodes have room again if an old pod ends first, and may have by a CronJob's next run. */
    bool replaces = demand->renews && old_pods(demand), rolls = replaces && workload->rolls;
    bool waits = rolls && !workload->unavailable && old_pods(demand) + demand->returned <= demand->count;
    bool passes = obstacle == OBSTACLE_BUSY && ((replaces && !waits) || str_eq(workload->kind->name, "CronJob"));
    bool stuck = obstacle != OBSTACLE_NONE && !passes;
    if (stuck)
        EXPLAIN(explainer, &asked, "workload_fits_no_node", text, VALUE_TEXT("workload_kind", workload->kind->name),
                VALUE_FLAG("stalls", rolls), VALUE_FLAG("busy", obstacle == OBSTACLE_BUSY),
                VALUE_TEXT("cause", buf_text(&cause)));
    buf_free(&cause);
    arena_free(&arena);
    return stuck && rolls;
}

int64_t advice_count_nodes(const struct explainer *explainer, const cJSON *pod) {
    struct arena arena = {0};
    struct affinity affinity = decode_affinity(json_get(pod, "spec"), &arena);
    struct tolerations tolerations = decode_tolerations(json_list(pod, "spec.tolerations"), &arena);
    int64_t count = 0;
    for (const struct node_record *node = cluster_nodes(explainer->cluster); node && !arena.failed;
         node = node->hh.next) {
        bool runs = node->known && affinity_matches(&affinity, node->name, node->state.labels);
        for (const struct taint *taint = node->state.taints;
             runs && taint != node->state.taints + node->state.taint_count; taint++)
            runs = str_starts(taint->key, "node.kubernetes.io/") || tolerations_match(tolerations, taint);
        count += runs;
    }
    arena_free(&arena);
    return count;
}
