#include "cluster/resource_claims.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/device_classes.h"
#include "cluster/private.h"
#include "cluster/vmis.h"
#include "codec/resource_claim.h"
#include "model/accelerator.h"

bool resource_claims_payer(const struct tenant *tenant, const char *pod, struct arena *arena, struct facts *facts) {
    const struct account *account = pod ? accounts_find(tenant, KIND_POD, pod) : NULL;
    if (account && account->object && account->object->charged)
        return facts_parse(account->object->facts, arena, facts, NULL);
    return account && account->holds && facts_parse(account->holds->facts, arena, facts, NULL);
}

/* The scheduler's requests have no alternatives, so the facts have one for each DeviceClass. If the pod pays for none
 * of a class, another class has come to back its resource, and it pays for that. */
void resource_claims_deduct(const struct cluster *cluster, const struct facts *pod, struct facts *claim) {
    size_t kept = 0;
    for (size_t i = 0; i < claim->request_count; i++) {
        struct amount *devices = claim->requests[i].items;
        int64_t paid = 0;
        for (size_t j = 0; j < pod->amounts.count; j++)
            if (str_eq(price_backing(&cluster->pricing, pod->amounts.items[j].name, pod), devices->name))
                paid = quantity_add(paid, pod->amounts.items[j].milli);
        devices->milli -= paid;
        if (paid && devices->milli > 0)
            claim->requests[kept++] = claim->requests[i];
    }
    claim->request_count = kept;
}

static bool price_beyond_pod(const struct cluster *cluster, const struct account *claim, struct tally *price) {
    struct arena arena = {0};
    struct facts pod, facts;
    bool ok = true;
    if (resource_claims_payer(claim->tenant, claim->object->payer, &arena, &pod) &&
        facts_parse(claim->object->facts, &arena, &facts, NULL)) {
        resource_claims_deduct(cluster, &pod, &facts);
        ok = accounts_price_facts(cluster, &facts, price);
    }
    ok &= !arena.failed;
    arena_free(&arena);
    return ok;
}

bool resource_claims_price(const struct cluster *cluster, const struct account *claim, struct tally *price,
                           struct tally *given) {
    if (claim->object->schedulers)
        return price_beyond_pod(cluster, claim, price) && tally_merge(given, price, 1);
    return accounts_price(cluster, claim->object->facts, price) &&
           cluster->questions.price_allocation(cluster->questions.context, claim->tenant->name, account_name(claim),
                                               given);
}

void resource_claims_recharge(struct cluster *cluster, const char *namespace, const char *name) {
    struct account *claim = name ? accounts_find(tenants_find(cluster, namespace), KIND_RESOURCE_CLAIM, name) : NULL;
    if (claim)
        account_recharge(cluster, claim);
}

struct claim_hash {
    char text[13];
};

static struct claim_hash claim_hash(const struct account *claim) {
    struct claim_hash hash;
    snprintf(hash.text, sizeof hash.text, "%012" PRIx64, uid_hash(claim->object->uid) >> 16);
    return hash;
}

static const struct account *pod_of(const struct account *claim) {
    const struct stored *object = claim ? claim->object : NULL;
    return object && object->waits_with_pod ? accounts_find(claim->tenant, KIND_POD, object->payer) : NULL;
}

bool resource_claims_pod_is_gated(const struct account *claim) {
    const struct account *pod = pod_of(claim);
    return waiting_of(pod) && waiting_of(pod)->pod.gated && !resource_claims_is_paid(claim);
}

static bool lists_claim(const char *facts, const struct account *claim) {
    const char *list = strstr(facts, "@claims="), *found = list ? strstr(list, claim_hash(claim).text) : NULL;
    return found && found < strchrnul(list, ' ');
}

bool resource_claims_is_paid(const struct account *claim) {
    const struct account *pod = pod_of(claim);
    bool paid = pod && pod->object && pod->object->charged && lists_claim(pod->object->facts, claim);
    for (const struct hold *hold = pod ? pod->holds : NULL; hold; hold = hold->sibling)
        paid |= lists_claim(hold->facts, claim);
    return paid;
}

bool resource_claims_add_to_pod(const struct tenant *tenant, struct pod_claim wanted, struct arena *arena,
                                struct facts *facts) {
    const struct account *claim = wanted.name ? accounts_find(tenant, KIND_RESOURCE_CLAIM, wanted.name) : NULL;
    if (!claim || !claim->object)
        return !wanted.template || (wanted.name && !accounts_find(tenant, KIND_CLAIM_TEMPLATE, wanted.template));
    struct facts its;
    if (!claim->object->waits_with_pod || !facts_parse(claim->object->facts, arena, &its, NULL))
        return true;
    for (size_t i = 0; i < its.request_count; i++)
        facts_add_request(facts, its.requests[i], arena);
    facts->paid_claims = arena_printf(arena, "%s%s%s", str_or(facts->paid_claims, ""), facts->paid_claims ? "." : "",
                                      claim_hash(claim).text);
    return true;
}

/* Its pods may have been waiting for it to come, or to go. */
static void mark_pods(struct cluster *cluster, const struct arrival *arrival) {
    struct tenant *tenant = tenants_find(cluster, arrival->meta.namespace);
    const char *owner = json_text(decode_owner(arrival->object), "name");
    if (arrival->kind == KIND_RESOURCE_CLAIM)
        waiting_mark(cluster, owner ? accounts_find(tenant, KIND_POD, owner) : NULL);
    else
        for (struct account *pod = tenant ? tenant->accounts : NULL; pod; pod = pod->hh.next)
            if (waiting_of(pod) && waiting_of(pod)->pod.claim_count && !waiting_of(pod)->job.batch)
                waiting_mark(cluster, pod);
}

static enum intake remove_claim(struct cluster *cluster, const struct arrival *arrival) {
    mark_pods(cluster, arrival);
    return accounts_remove(cluster, arrival);
}

static enum intake keep(struct cluster *cluster, const struct arrival *arrival, const struct resource_claim *claim) {
    const char *pod = claim->schedulers ? claim->pod : claim->waits_with;
    char *payer = pod ? strndup(pod, strcspn(pod, "/")) : NULL;
    struct facts facts = payer && claim->schedulers ? claim->for_pod : claim->facts;
    facts.preemptible = arrival->preemptible ? CHOICE_YES : CHOICE_UNSET;
    struct stored *object = pod && !payer ? NULL : stored_new(arrival, &facts);
    struct account *account =
        object ? accounts_open(cluster, arrival->kind, arrival->meta.namespace, arrival->meta.name) : NULL;
    if (!account) {
        free(payer);
        free(object);
        return INTAKE_NO_MEMORY;
    }
    object->waits_with_pod = claim->waits_with != NULL;
    object->charged = arrival->kind == KIND_RESOURCE_CLAIM && (!claim->waits_with || claim->allocated);
    for (size_t i = 0; i < claim->classes.count; i++)
        object->accelerators |=
            device_class_is_guarded_accelerator(claim->classes.items[i], cluster->settings->device_class_suffixes);
    object->schedulers = claim->schedulers;
    object->payer = payer;
    if (claim->allocated)
        stored_place(object, claim->allocated_ms, arrival->now);
    account_set_object(cluster, account, object, NULL);
    if (arrival->kind == KIND_RESOURCE_CLAIM)
        mark_pods(cluster, arrival);
    return INTAKE_SAME;
}

/* Only guarded claims are refused, or have pods refused. A template serves only to foresee a refusal, or a wait. */
static bool matters(const struct cluster *cluster, enum kind kind, const struct resource_claim *claim) {
    if (kind == KIND_RESOURCE_CLAIM && claim->facts.request_count)
        return true;
    return (claim->facts.request_count || claim->schedulers) && device_classes_guard_any(cluster, claim->classes);
}

static enum intake put(struct cluster *cluster, const struct arrival *arrival) {
    struct arena arena = {0};
    struct resource_claim claim;
    enum intake intake = INTAKE_NO_MEMORY;
    if ((arrival->kind == KIND_RESOURCE_CLAIM ? resource_claim_decode : claim_template_decode)(arrival->object, &arena,
                                                                                               &claim))
        intake = matters(cluster, arrival->kind, &claim) ? keep(cluster, arrival, &claim)
                                                         : accounts_remove(cluster, arrival);
    arena_free(&arena);
    return intake;
}

const struct intake_ops resource_claim_intake = {put, remove_claim, accounts_sweep_plain};
