#include "model/pools/taint_answers.h"

/* Taints and devices come and go, so a table is emptied at this size. */
enum { MOST_ANSWERS = 1 << 17 };

/* Each is the scope of the next. For a taint the path is class, device, key, value, effect. For a node of rules it is
 * class, device, edition, so that many broad rules are not gone through again for every pool. */
struct answer {
    struct index_key key;
    bool known;
    struct blockage blockage;
    const struct taint_rule *last_added; /* How far a node's have been gone through. */
};

/* A call that fails after this long is a script that was stopped. It is not run again for the same class and taint. */
enum { RUNAWAY_EFFORT = 20000 * EFFORT_PER_US };

struct inquiry {
    struct taint_answers *answers;
    struct taint_question question;
    int64_t *effort;
    int64_t lookups; /* Paid for at the end, or going over known answers again could use up every turn. */
};

static struct answer *answer_at(struct inquiry *inquiry, struct index *table, const char *const *path, size_t length) {
    struct answer *answer = index_get(table, inquiry->question.class, path[0], sizeof *answer);
    for (size_t i = 1; answer && i < length; i++)
        answer = index_get(table, answer, path[i], sizeof *answer);
    inquiry->lookups += (int64_t)length;
    return answer;
}

/* Of several failures the least is kept, so that the order of the rules does not show. */
static void merge(struct blockage *sum, struct blockage part) {
    sum->blocked |= part.blocked;
    if (part.failure && (!sum->failure || strcmp(part.failure, sum->failure) < 0))
        sum->failure = part.failure;
}

static struct answer *taint_answer(struct inquiry *inquiry, struct index *table, const char *device) {
    const struct taint *taint = inquiry->question.taint;
    return answer_at(inquiry, table, (const char *[]){device, taint->key, taint->value, taint->effect}, 4);
}

static enum progress keep(struct index *table, struct answer *answer, bool tolerated, const char *failure) {
    if (!answer)
        return PROGRESS_NO_MEMORY;
    answer->blockage = (struct blockage){failure || !tolerated, arena_strdup(&table->arena, failure)};
    answer->known = !failure || answer->blockage.failure;
    return answer->known ? PROGRESS_DONE : PROGRESS_NO_MEMORY;
}

static enum progress ask(struct inquiry *inquiry, struct answer *answer) {
    struct taint_answers *answers = inquiry->answers;
    struct index *runaways = &answers->runaways;
    const struct answer *runaway = runaways->count ? taint_answer(inquiry, runaways, "") : NULL;
    if (runaway && runaway->known)
        return keep(&answers->of_taints, answer, false, runaway->blockage.failure);
    int64_t before = *inquiry->effort;
    if (before <= 0)
        return PROGRESS_PAUSED;
    bool tolerated = false;
    struct error err;
    bool ok = answers->tolerates(answers->context, &inquiry->question, &tolerated, inquiry->effort, &err);
    if (!ok && error_is_shortage(&err))
        return PROGRESS_NO_MEMORY;
    if (!ok && before - *inquiry->effort >= RUNAWAY_EFFORT)
        keep(runaways, taint_answer(inquiry, runaways, ""), false, err.text);
    return keep(&answers->of_taints, answer, tolerated, ok ? NULL : err.text);
}

static enum progress add_taint(struct inquiry *inquiry, const struct taint *taint, struct blockage *sum) {
    inquiry->question.taint = taint;
    struct answer *answer = taint_answer(inquiry, &inquiry->answers->of_taints, inquiry->question.device);
    if (!answer)
        return PROGRESS_NO_MEMORY;
    enum progress progress = answer->known ? PROGRESS_DONE : ask(inquiry, answer);
    if (progress == PROGRESS_DONE)
        merge(sum, answer->blockage);
    return progress;
}

static enum progress add_rule(struct inquiry *inquiry, const struct taint_rule *rule, struct answer *of_node) {
    struct blockage sum = of_node->blockage;
    enum progress progress = add_taint(inquiry, &rule->taint, &sum);
    if (progress != PROGRESS_DONE)
        return progress;
    if (sum.failure != of_node->blockage.failure) {
        sum.failure = arena_strdup(&inquiry->answers->of_rules.arena, sum.failure);
        if (!sum.failure)
            return PROGRESS_NO_MEMORY;
    }
    of_node->blockage = sum;
    of_node->last_added = rule;
    return PROGRESS_DONE;
}

static enum progress add_rules(struct inquiry *inquiry, const struct rule_node *node, struct blockage *sum) {
    const char *path[] = {inquiry->question.device, node->edition};
    struct answer *answer = answer_at(inquiry, &inquiry->answers->of_rules, path, ARRAY_LEN(path));
    if (!answer)
        return PROGRESS_NO_MEMORY;
    const struct taint_rule *rule = answer->last_added ? answer->last_added->next : node->applied;
    for (; rule; rule = rule->next) {
        enum progress progress = add_rule(inquiry, rule, answer);
        if (progress != PROGRESS_DONE)
            return progress;
    }
    merge(sum, answer->blockage);
    return PROGRESS_DONE;
}

enum progress taint_answers_judge(struct taint_answers *answers, const struct class *class, const struct device *device,
                                  const struct rule_nodes *rules, int64_t *effort, struct blockage *blockage) {
    *blockage = (struct blockage){0};
    if (!device->taint_count && !rules->count)
        return PROGRESS_DONE;
    struct index *tables[] = {&answers->of_taints, &answers->of_rules, &answers->runaways};
    for (size_t i = 0; i < ARRAY_LEN(tables) && !answers->paused; i++)
        if (tables[i]->count > MOST_ANSWERS)
            index_free(tables[i]);
    struct inquiry inquiry = {answers, {class, .device = device->name}, .effort = effort};
    enum progress progress = PROGRESS_DONE;
    for (size_t i = 0; progress == PROGRESS_DONE && i < device->taint_count; i++)
        progress = add_taint(&inquiry, &device->taints[i], blockage);
    for (size_t i = 0; progress == PROGRESS_DONE && i < rules->count; i++)
        progress = add_rules(&inquiry, rules->items[i], blockage);
    answers->paused = progress == PROGRESS_PAUSED;
    *effort -= inquiry.lookups;
    return progress;
}

void taint_answers_forget(struct taint_answers *answers) {
    index_free(&answers->of_taints);
    index_free(&answers->of_rules);
    index_free(&answers->runaways);
    answers->paused = false;
}
