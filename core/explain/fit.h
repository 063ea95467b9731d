/* fit.h: whether any node could take a pod now. Mostly advice, since an autoscaler may add one. */
#pragma once

#include "explain/explain.h"
#include "model/node.h"

/* Appends why no node fits. Appends nothing, and returns OBSTACLE_NONE, if one does, if the pod asks for no class, or
 * if the search is too long. */
enum obstacle fit_explain(struct explainer *explainer, const struct asked *asked, struct buf *text);

/* Whether it could run only on units that claims hold, which the scheduler takes for free. If so, appends the words. */
bool fit_only_on_held(struct explainer *explainer, const struct asked *asked, struct buf *text);
