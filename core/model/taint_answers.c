#include "model/taint_answers.h"

/* Taints and devices come and go, so everything is forgotten at this size. */
enum { MOST_ANSWERS = 1 << 17 };

/* Each is the scope of the next: class, device, key, value, effect. The sum over a node of rules is kept as well, under
 * class, device, edition, so that many broad rules are not gone through again for every pool. */
struct answer {
    struct index_key key;
    bool known;
    struct blockage blockage;
};

struct inquiry {
    struct taint_answers *answers;
    struct taint_question question;
    struct answer *of_device;
    int64_t *effort;
    int64_t lookups; /* Paid for at the end, or going over known answers again could use up every turn. */
};

static struct answer *answer_at(struct inquiry *inquiry, const void *scope, const char *name) {
    struct taint_answers *answers = inquiry->answers;
    struct answer *answer = index_find(&answers->index, scope, name);
    inquiry->lookups++;
    if (answer)
        return answer;
    const char *copy = arena_strdup(&answers->arena, name);
    answer = copy ? ARENA_NEW(&answers->arena, struct answer, 1) : NULL;
    if (!answer)
        return NULL;
    answer->key = (struct index_key){scope, copy};
    return index_add(&answers->index, &answer->key);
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
    struct answer *answer = inquiry->of_device;
    for (size_t i = 0; answer && i < ARRAY_LEN(path); i++)
        answer = answer_at(inquiry, answer, path[i]);
    if (!answer)
        return PROGRESS_NO_MEMORY;
    if (!answer->known) {
        if (*inquiry->effort <= 0)
            return PROGRESS_PAUSED;
        bool tolerated = false;
        struct error err;
        inquiry->question.taint = taint;
        bool ok = answers->tolerates(answers->context, &inquiry->question, &tolerated, inquiry->effort, &err);
        answer->blockage = (struct blockage){!ok || !tolerated, ok ? NULL : arena_strdup(&answers->arena, err.text)};
        if (!ok && !answer->blockage.failure)
            return PROGRESS_NO_MEMORY;
        answer->known = true;
    }
    merge(sum, answer->blockage);
    return PROGRESS_DONE;
}

static enum progress add_rules(struct inquiry *inquiry, const struct rule_node *node, struct blockage *sum) {
    struct answer *answer = answer_at(inquiry, inquiry->of_device, node->edition);
    if (!answer)
        return PROGRESS_NO_MEMORY;
    for (const struct taint_rule *rule = node->applied; rule && !answer->known; rule = rule->next) {
        enum progress progress = add_taint(inquiry, &rule->taint, &answer->blockage);
        if (progress != PROGRESS_DONE)
            return progress;
    }
    answer->known = true;
    merge(sum, answer->blockage);
    return PROGRESS_DONE;
}

enum progress taint_answers_judge(struct taint_answers *answers, const struct class *class, const struct device *device,
                                  const struct rule_nodes *rules, int64_t *effort, struct blockage *blockage) {
    *blockage = (struct blockage){0};
    if (!device->taint_count && !rules->count)
        return PROGRESS_DONE;
    if (answers->index.count > MOST_ANSWERS && !answers->paused)
        taint_answers_forget(answers);
    struct inquiry inquiry = {answers, {class, .device = device->name}, .effort = effort};
    inquiry.of_device = answer_at(&inquiry, class, device->name);
    enum progress progress = inquiry.of_device ? PROGRESS_DONE : PROGRESS_NO_MEMORY;
    for (size_t i = 0; progress == PROGRESS_DONE && i < device->taint_count; i++)
        progress = add_taint(&inquiry, &device->taints[i], blockage);
    for (size_t i = 0; progress == PROGRESS_DONE && i < rules->count; i++)
        progress = add_rules(&inquiry, rules->items[i], blockage);
    answers->paused = progress == PROGRESS_PAUSED;
    *effort -= inquiry.lookups;
    return progress;
}

void taint_answers_forget(struct taint_answers *answers) {
    index_free(&answers->index);
    arena_free(&answers->arena);
    answers->paused = false;
}
