/* taint_answers.h: whether a device's taints block it. The policy sees a class, a taint and the device's name, and is
 * asked once about each such triple. The owner forgets the answers when the policy or a class changes. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/index.h"
#include "model/class.h"
#include "model/pools/taint_rules.h"
#include "model/slice.h"

/* Work is measured in effort, since there is no clock here. One unit is about one look-up in a table. */
enum { EFFORT_PER_US = 10 };

enum progress { PROGRESS_DONE, PROGRESS_PAUSED, PROGRESS_NO_MEMORY };

struct taint_question {
    const struct class *class; /* May be NULL. */
    const struct taint *taint;
    const char *device;
};

struct taint_answers {
    /* False if the policy failed. Lowers *effort by what the call cost. */
    bool (*tolerates)(void *context, const struct taint_question *question, bool *tolerated, int64_t *effort,
                      struct error *err);
    void *context;

    struct index of_taints, of_rules, runaways;
    bool paused;
};

struct blockage {
    bool blocked;
    const char *failure; /* Of the policy, for one of the taints. Valid until the next call. */
};

/* Pauses if the policy must be asked and *effort is spent. The same call then carries on from there. */
enum progress taint_answers_judge(struct taint_answers *answers, const struct class *class, const struct device *device,
                                  const struct rule_nodes *rules, int64_t *effort, struct blockage *blockage);

void taint_answers_forget(struct taint_answers *answers); /* Frees all that it holds. */
