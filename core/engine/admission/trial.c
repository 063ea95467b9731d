#include "engine/admission/trial.h"

#include "engine/policy/rules.h"

bool trial_begin(struct trial *trial, struct engine *engine, const char *namespace) {
    *trial = (struct trial){engine, .tenant = tenants_find(engine, namespace)};
    return trial->tenant && trial->tenant->namespace && engine_caches_live(engine) && !engine->parents_due &&
           engine->meters.sighted && rules_prepare(engine, trial->tenant, engine->now);
}

bool trial_add(struct trial *trial, const struct tally *price) {
    bool ok = tally_merge(&trial->undo, price, -1) && tree_charge(&trial->tenant->branch, price);
    trial->engine->recount |= !ok;
    return ok;
}

void trial_end(struct trial *trial) {
    trial->engine->recount |= !tree_charge(&trial->tenant->branch, &trial->undo);
    tally_free(&trial->undo);
}
