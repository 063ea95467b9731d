/* However a cluster came to hold its objects, its statuses are those of a new cluster that is given them at once,
 * with the parents that the leader has stored. */
#include "policy/gaps.h"
#include "tests/support/cluster.h"

enum { TENANTS = 5, CLASSES = 3, NODES = 3, PODS = 8, SEEDS = 40, ROUNDS = 6, MOST_CHANGES = 40 };
enum {
    FIRST_BUDGET = TENANTS,
    FIRST_CLASS = 2 * TENANTS,
    FIRST_NODE = FIRST_CLASS + CLASSES,
    FIRST_POD = FIRST_NODE + NODES,
    SLOTS = FIRST_POD + PODS
};

static int pick(uint64_t *random, int count) {
    return (int)random_between(random, 0, count - 1);
}

static const char *some_pool(uint64_t *random) {
    return pick(random, 4) ? text_of("'pool':'p%d'", pick(random, 3)) : "";
}

static const char *some_parent(uint64_t *random, const char *key, const char *after) {
    return pick(random, 3) ? text_of("'%s':'t%d'%s", key, pick(random, TENANTS), after) : "";
}

static const cJSON *some_class(uint64_t *random, int index) {
    int weight = 250 * pick(random, 9);
    return json_of("{'kind':'GPUClass','metadata':{'name':'c%d','creationTimestamp':'2027-01-0%dT00:00:00Z'},"
                   "'spec':{'weight':'%dm','nodeSelector':{%s},'source':{'devicePlugin':{'resourceName':'" GPU "'}}}}",
                   index, 9 - index, weight, some_pool(random));
}

static const cJSON *some_pod(uint64_t *random, int index) {
    int gpus = 1 + pick(random, 4), where = pick(random, NODES + 2);
    const char *spec = where < NODES     ? text_of("'nodeName':'n%d'", where)
                       : pick(random, 4) ? text_of("'nodeSelector':{%s}", some_pool(random))
                                         : "'schedulingGates':[{'name':'queue'}]";
    return a_pod(text_of("t%d", index % TENANTS), text_of("p%d", index), gpus, spec);
}

static const cJSON *some_object(uint64_t *random, int slot) {
    if (slot < FIRST_BUDGET)
        return a_namespace(text_of("t%d", slot), some_parent(random, "bursar.dev/parent", ""));
    if (slot < FIRST_CLASS) {
        const char *keys = pick(random, 2) ? "'c0':4,'c1':4,'c2':4" : "'" GPU "':6";
        return a_budget(text_of("t%d", slot - FIRST_BUDGET),
                        text_of("%s'limits':{%s,'total':8}", some_parent(random, "parent", ","), keys));
    }
    if (slot < FIRST_NODE)
        return some_class(random, slot - FIRST_CLASS);
    if (slot >= FIRST_POD)
        return some_pod(random, slot - FIRST_POD);
    int gpus = pick(random, 9);
    const char *spec = pick(random, 4) ? "" : "'taints':[{'key':'repair','effect':'NoSchedule'}]";
    return a_node(text_of("n%d", slot - FIRST_NODE), some_pool(random), gpus, spec);
}

/* Without generations, which count the changes, and messages, whose suggestions may break a tie either way. */
static const char *status_of(struct offline *cluster, const char *kind, const char *name) {
    const cJSON *item, *status = cluster_status(cluster, kind, name);
    struct buf text = {0};
    cJSON_ArrayForEach (item, json_list(status, "conditions"))
        buf_printf(&text, "%s=%s/%s ", json_text(item, "type"), json_text(item, "status"), json_text(item, "reason"));
    cJSON_ArrayForEach (item, status)
        if (!str_eq(item->string, "conditions") && !str_eq(item->string, "observedGeneration"))
            buf_printf(&text, "%s=%s ", item->string, json_shown(item));
    return text_taken(&text);
}

/* Returns the ConfigMap as the leader leaves it. */
static const cJSON *store_parents(struct offline *cluster, const cJSON *stored, int round) {
    struct write write = {0};
    assert_true(offline_settle(cluster, NULL));
    if (gaps_next_write(engine_policies(offline_engine(cluster)), &write, &(int64_t){NEVER},
                        (struct instant){(int64_t)round * SECOND_MS, START_MS}))
        stored = json_of("%s", text_taken(&write.body));
    buf_free(&write.path);
    assert_true(offline_adopt_map(cluster, stored, NULL));
    return stored;
}

static void compare_with_fresh(const char *run, struct offline *cluster, const cJSON *const *objects,
                               const cJSON *parents) {
    struct offline *fresh = a_cluster(NULL, NULL, NULL);
    assert_true(offline_adopt_map(fresh, parents, NULL));
    for (int slot = 0; slot < SLOTS; slot++)
        if (objects[slot])
            cluster_put(fresh, objects[slot]);
    for (int slot = 0; slot < FIRST_NODE; slot++) {
        const char *kind = slot < FIRST_CLASS ? "GPUBudget" : "GPUClass",
                   *name = json_text(objects[slot], "metadata.name");
        if (name)
            expect_text(text_of("%s, %s", run, name), status_of(cluster, kind, name), status_of(fresh, kind, name));
    }
}

static void statuses_do_not_depend_on_history(void **state) {
    (void)state;
    for (int seed = 1; seed <= SEEDS; seed++) {
        uint64_t random = (uint64_t)seed;
        struct offline *cluster = a_cluster(NULL, NULL, NULL);
        const cJSON *objects[SLOTS] = {0}, *parents = NULL;
        for (int round = 0; round < ROUNDS; round++) {
            for (int changes = 1 + pick(&random, MOST_CHANGES); changes > 0; changes--) {
                int slot = pick(&random, SLOTS);
                if (objects[slot] && pick(&random, 4) == 0) {
                    cluster_remove(cluster, objects[slot]);
                    objects[slot] = NULL;
                } else {
                    objects[slot] = some_object(&random, slot);
                    cluster_put(cluster, objects[slot]);
                }
            }
            parents = store_parents(cluster, parents, round);
            compare_with_fresh(text_of("seed %d, round %d", seed, round), cluster, objects, parents);
        }
        cluster_teardown(NULL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(statuses_do_not_depend_on_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
