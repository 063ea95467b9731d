#include "engine/cache/permission.h"

#include "codec/kubevirt.h"
#include "engine/cache/claims.h"
#include "engine/cache/classes.h"

static void set_permitted(struct engine *engine, struct permitted *permitted) {
    permitted_free(engine->permitted);
    engine->permitted = permitted;
    engine->objects[KIND_KUBEVIRT] = permitted != NULL;
}

void permission_free(struct engine *engine) {
    set_permitted(engine, NULL);
}

bool permission_allows(const struct engine *engine, const char *resource) {
    const struct permitted *permitted = engine->permitted;
    return !resource || !permitted || !permitted->restricted || strings_have(permitted->resources, resource);
}

bool permission_is_controller(const struct engine *engine, const char *user) {
    return user && engine->permitted && str_eq(engine->permitted->controller, user);
}

static uint64_t permission_digest(const struct engine *engine) {
    uint64_t digest = 0;
    for (size_t i = 0; i < engine->tariff.classes.count; i++)
        digest = digest * 31 + permission_allows(engine, engine->tariff.classes.items[i]->resource);
    return digest;
}

static enum intake permit(struct engine *engine, struct permitted *permitted) {
    uint64_t before = permission_digest(engine);
    set_permitted(engine, permitted);
    if (before != permission_digest(engine)) {
        classes_mark_all(engine);
        claims_wake(engine, NULL);
    }
    return INTAKE_SAME;
}

static bool is_kept(const struct engine *engine, const struct arrival *arrival) {
    const struct permitted *kept = engine->permitted;
    return kept && str_eq(kept->namespace, arrival->meta.namespace) && str_eq(kept->name, arrival->meta.name);
}

/* KubeVirt deploys one such object in a cluster. Another, which a tenant may have made, does not displace that one. */
static enum intake put_kubevirt(struct engine *engine, const struct arrival *arrival) {
    struct permitted *permitted = permitted_decode(arrival->object);
    if (!permitted)
        return INTAKE_NO_MEMORY;
    if (!permitted->controller && engine->permitted && engine->permitted->controller && !is_kept(engine, arrival)) {
        permitted_free(permitted);
        return INTAKE_SAME;
    }
    permitted->listing = arrival->listing;
    return permit(engine, permitted);
}

static enum intake remove_kubevirt(struct engine *engine, const struct arrival *arrival) {
    return is_kept(engine, arrival) ? permit(engine, NULL) : INTAKE_SAME;
}

static void sweep_kubevirts(struct engine *engine, const struct arrival *end) {
    if (engine->permitted && engine->permitted->listing != end->listing)
        permit(engine, NULL);
}

const struct intake_ops kubevirt_intake = {put_kubevirt, remove_kubevirt, sweep_kubevirts};
