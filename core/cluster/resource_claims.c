#include "cluster/resource_claims.h"

#include "cluster/device_classes.h"
#include "cluster/private.h"
#include "codec/resource_claim.h"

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

static enum intake keep(struct cluster *cluster, const struct arrival *arrival, const struct resource_claim *claim) {
    bool has_payer = claim->schedulers && claim->pod;
    char *payer = has_payer ? strdup(claim->pod) : NULL;
    struct stored *object = has_payer && !payer ? NULL : stored_new(arrival, payer ? &claim->for_pod : &claim->facts);
    struct account *account =
        object ? accounts_open(cluster, arrival->kind, arrival->meta.namespace, arrival->meta.name) : NULL;
    if (!account) {
        free(payer);
        free(object);
        return INTAKE_NO_MEMORY;
    }
    object->charged = arrival->kind == KIND_RESOURCE_CLAIM;
    object->schedulers = claim->schedulers;
    object->payer = payer;
    if (claim->allocated)
        stored_place(object, claim->allocated_ms, arrival->now);
    account_set_object(cluster, account, object, NULL);
    return INTAKE_SAME;
}

/* Only guarded claims are refused, or have pods refused. A template serves only to foresee a refusal. */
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

const struct intake_ops resource_claim_intake = {put, accounts_remove, accounts_sweep_plain};
