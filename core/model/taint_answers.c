#include "model/taint_answers.h"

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

struct inquiry {
    struct taint_answers *answers;
    struct taint_question question;
    int64_t *effort;
    int64_t lookups; /* Paid for at the end, or going over known answers again could use up every turn. */
};

static struct answer *child_of(struct answer_table *table, const void *scope, const char *name) {
    struct answer *answer = index_find(&table->index, scope, name);
    if (answer)
        return answer;
    const char *copy = arena_strdup(&table->arena, name);
    answer = copy ? ARENA_NEW(&table->arena, struct answer, 1) : NULL;
    if (!answer)
        return NULL;
    answer->key = (struct index_key){scope, copy};
    return index_add(&table->index, &answer->key);
}

static struct answer *answer_at(struct inquiry *inquiry, struct answer_table *table, const char *const *path,
                                size_t length) {
    struct answer *answer = child_of(table, inquiry->question.class, inquiry->question.device);
    for (size_t i = 0; answer && i < length; i++)
        answer = child_of(table, answer, path[i]);
    inquiry->lookups += 1 + (int64_t)length;
    return answer;
}

static void empty(struct answer_table *table) {
    index_free(&table->index);
    arena_free(&table->arena);
}

/* Of several failures the least is kept, so that the order of the rules does not show. */
static void merge(struct blockage *sum, struct blockage part) {
    sum->blocked |= part.blocked;
    if (part.failure && (!sum->failure || strcmp(part.failure, sum->failure) < 0))
        sum->failure = part.failure;
}

static enum progress add_taint(struct inquiry *inquiry, const struct taint *taint, struct blockage *sum) {
    struct taint_answers *answers = inquiry->answers;
    const char *path[] = {taint->key, taint->value, taint->effect};
    struct answer *answer = answer_at(inquiry, &answers->of_taints, path, ARRAY_LEN(path));
    if (!answer)
        return PROGRESS_NO_MEMORY;
    if (!answer->known) {
        if (*inquiry->effort <= 0)
            return PROGRESS_PAUSED;
        bool tolerated = false;
        struct error err;
        inquiry->question.taint = taint;
        bool ok = answers->tolerates(answers->context, &inquiry->question, &tolerated, inquiry->effort, &err);
        answer->blockage =
            (struct blockage){!ok || !tolerated, ok ? NULL : arena_strdup(&answers->of_taints.arena, err.text)};
        if (!ok && !answer->blockage.failure)
            return PROGRESS_NO_MEMORY;
        answer->known = true;
    }
    merge(sum, answer->blockage);
    return PROGRESS_DONE;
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
    struct answer *answer = answer_at(inquiry, &inquiry->answers->of_rules, (const char *[]){node->edition}, 1);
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
    if (answers->of_taints.index.count > MOST_ANSWERS && !answers->paused)
        empty(&answers->of_taints);
    if (answers->of_rules.index.count > MOST_ANSWERS && !answers->paused)
        empty(&answers->of_rules);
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
    empty(&answers->of_taints);
    empty(&answers->of_rules);
    answers->paused = false;
}
