/* pool_requests.h: the cached ResourcePoolStatusRequests. The holder of the Lease answers each once, in the order in
 * which they came, and deletes it when it has expired: see engine_answer_requests. */
#pragma once

#include "engine/state.h"

extern const struct intake_ops pool_request_intake;

bool pool_requests_init(struct engine *engine, uint64_t seed, struct error *err);
void pool_requests_free(struct engine *engine);
