#include "engine/cache/resource_claims.h"

#include "codec/resource_claim.h"
#include "engine/cache/accounts.h"
#include "engine/cache/device_classes.h"

static enum intake keep(struct engine *engine, const struct arrival *arrival, const struct resource_claim *claim) {
    struct stored *object = stored_new(arrival, &claim->facts);
    struct account *account =
        object ? accounts_open(engine, arrival->kind, arrival->meta.namespace, arrival->meta.name) : NULL;
    if (!account) {
        free(object);
        return INTAKE_NO_MEMORY;
    }
    object->charged = arrival->kind == KIND_RESOURCE_CLAIM;
    object->schedulers = claim->schedulers;
    if (claim->allocated)
        stored_place(object, claim->allocated_ms, arrival->now);
    account_set_object(engine, account, object, NULL, arrival->now);
    return INTAKE_SAME;
}

/* Only guarded claims are refused, or have pods refused. A template serves only to foresee a refusal. */
static bool matters(const struct engine *engine, enum kind kind, const struct resource_claim *claim) {
    if (kind == KIND_RESOURCE_CLAIM && claim->facts.request_count)
        return true;
    return (claim->facts.request_count || claim->schedulers) && device_classes_guard_any(engine, claim->classes);
}

static enum intake put(struct engine *engine, const struct arrival *arrival) {
    struct arena arena = {0};
    struct resource_claim claim;
    enum intake intake = INTAKE_NO_MEMORY;
    if ((arrival->kind == KIND_RESOURCE_CLAIM ? resource_claim_decode : claim_template_decode)(arrival->object, &arena,
                                                                                               &claim))
        intake =
            matters(engine, arrival->kind, &claim) ? keep(engine, arrival, &claim) : accounts_remove(engine, arrival);
    arena_free(&arena);
    return intake;
}

const struct intake_ops resource_claim_intake = {put, accounts_remove, accounts_sweep_plain};
