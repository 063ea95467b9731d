/* private.h: the modules that the engine has built. */
#pragma once

#include "cluster/waiting.h"
#include "controllers/balances.h"
#include "controllers/controllers.h"
#include "controllers/releases.h"
#include "dra/dra.h"
#include "engine/engine.h"
#include "metering/metering.h"
#include "policy/rules.h"

struct engine {
    struct cluster *cluster;
    struct ledger *ledger;
    struct policies *policies;
    struct meters *meters;
    struct pools *pools;
    struct explainer *explainer;
    struct admission *admission;
    struct binder *binder;
    struct releases *releases;
    struct balances *balances;
    int64_t minute; /* Of the wall clock, when limits were last made due. */
};

bool engine_take(struct engine *engine, struct arrival *arrival); /* False when out of memory. */
bool engine_settled(const struct engine *engine);
