#include "budget/decision.h"
#include "tests/support/cluster.h"

enum { BRANCHES = 9, COUNTERS = 2, NONE = -1 };

/* The same tree twice: as branches, and as plain arrays that are counted from scratch. */
struct forest {
    struct branch branches[BRANCHES];
    int parents[BRANCHES];
    int64_t own[BRANCHES][COUNTERS];
};

static void plant(struct forest *forest) {
    *forest = (struct forest){0};
    for (int i = 0; i < BRANCHES; i++) {
        tree_init(&forest->branches[i], text_of("t%d", i));
        forest->parents[i] = NONE;
    }
}

static void fell(struct forest *forest) {
    for (int i = 0; i < BRANCHES; i++) {
        tally_free(&forest->branches[i].own);
        tally_free(&forest->branches[i].used);
    }
}

static void set_parent(struct forest *forest, int child, int parent) {
    assert_true(tree_set_parent(&forest->branches[child], parent == NONE ? NULL : &forest->branches[parent]));
    forest->parents[child] = parent;
}

static void charge(struct forest *forest, int branch, int counter, int64_t milli) {
    assert_true(
        tree_charge(&forest->branches[branch],
                    &(struct tally){&(struct tally_item){(uint32_t)counter + 1, SHARE_ALL, milli}, milli != 0, 1}));
    forest->own[branch][counter] += milli;
}

/* One bit for each branch. */
static unsigned lineage(const struct forest *forest, int branch) {
    unsigned seen = 0;
    for (; branch != NONE && !(seen >> branch & 1); branch = forest->parents[branch])
        seen |= 1U << branch;
    return seen;
}

static void recount(struct forest *forest, int index, const char *run) {
    struct branch *branch = &forest->branches[index];
    int64_t used[COUNTERS] = {0};
    unsigned below = 0, up = 0, down = 0;
    for (int i = 0; i < BRANCHES; i++) {
        if (!(lineage(forest, i) >> index & 1))
            continue;
        below += 1U << i;
        for (int counter = 0; counter < COUNTERS; counter++)
            used[counter] += forest->own[i][counter];
    }
    TREE_EACH_UP (at, branch)
        up += 1U << (at - forest->branches);
    TREE_EACH_DOWN (at, branch)
        down += 1U << (at - forest->branches);
    expect_number(run, up, lineage(forest, index));
    expect_number(run, down, below);
    expect_number(run, (int64_t)branch->depth, __builtin_popcount(up));
    expect_number(run, branch->in_cycle, lineage(forest, forest->parents[index]) >> index & 1);
    for (int counter = 0; counter < COUNTERS; counter++)
        expect_number(run, tally_get(&branch->used, (uint32_t)counter + 1, SHARE_ALL), used[counter]);
}

/* T1 and T2. */
static void sums_and_lineages_match_a_recount_after_every_change(void **state) {
    (void)state;
    for (int seed = 1; seed <= 100; seed++) {
        uint64_t random = (uint64_t)seed;
        struct forest forest;
        plant(&forest);
        for (int step = 0; step < 200; step++) {
            int branch = (int)random_between(&random, 0, BRANCHES - 1),
                counter = (int)random_between(&random, 0, COUNTERS - 1);
            if (random_between(&random, 0, 1))
                set_parent(&forest, branch, (int)random_between(&random, NONE, BRANCHES - 1));
            else
                charge(&forest, branch, counter, random_between(&random, 0, 3) * 500 - forest.own[branch][counter]);
            const char *run = text_of("seed %d, step %d", seed, step);
            for (int i = 0; i < BRANCHES; i++)
                recount(&forest, i, run);
        }
        fell(&forest);
    }
}

static void a_sum_past_64_bits_is_restored_by_taking_away(void **state) {
    (void)state;
    struct tally tally = {0};
    assert_true(tally_add(&tally, 1, SHARE_ALL, 7));
    for (int i = 0; i < 3; i++)
        assert_true(tally_add(&tally, 1, SHARE_ALL, INT64_MAX));
    assert_int_equal(tally_get(&tally, 1, SHARE_ALL), INT64_MAX);
    for (int i = 0; i < 3; i++)
        assert_true(tally_add(&tally, 1, SHARE_ALL, -INT64_MAX));
    assert_int_equal(tally_get(&tally, 1, SHARE_ALL), 7);
    tally_free(&tally);
}

static void the_nearest_of_the_firmest_limits_is_the_excess(void **state) {
    (void)state;
    static const struct {
        const char *name;
        uint32_t counter;
        int64_t raise;
        const char *want;
    } cases[] = {
        {"it just fits", 1, 1000, NULL},        {"past the warning", 1, 1001, "t0"},
        {"up to the top limit", 1, 3000, "t0"}, {"past the top limit", 1, 3001, "t2"},
        {"past all", 1, INT64_MAX, "t1"},       {"another counter", 2, INT64_MAX, NULL},
    };
    struct bound bounds[] = {{"k", 1, .milli = 2000}, {"k", 1, .milli = 9000}, {"k", 1, .milli = 4000}};
    struct budgets *budgets = budgets_new(ENFORCE_DENY);
    struct forest forest;
    plant(&forest);
    for (int i = 0; i < 3; i++) {
        forest.branches[i].bounds = &bounds[i];
        forest.branches[i].bound_count = 1;
        forest.branches[i].enforcement = i ? ENFORCE_DENY : ENFORCE_WARN;
        set_parent(&forest, i, i + 1);
    }
    charge(&forest, 0, 0, 1000);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct tally raise = {&(struct tally_item){cases[i].counter, SHARE_ALL, cases[i].raise}, 1, 1};
        struct decision decision = budget_decide(budgets, forest.branches, (struct charges){.add = raise}, 0);
        const struct objection *excess = decision_gravest(&decision);
        expect_text(cases[i].name, excess ? excess->tenant->name : NULL, cases[i].want);
    }
    struct tally unit = {&(struct tally_item){1, SHARE_ALL, 400}, 1, 1};
    assert_int_equal(budget_room(budgets, forest.branches, &unit, &(struct tally){0}, ENFORCE_WARN), 2);
    assert_int_equal(budget_room(budgets, forest.branches, &unit, &(struct tally){0}, ENFORCE_DENY), 7);
    assert_int_equal(budget_room(budgets, &forest.branches[3], &unit, &(struct tally){0}, ENFORCE_AUDIT), INT64_MAX);
    assert_int_equal(budget_room(budgets, forest.branches, &unit, &unit, ENFORCE_WARN), 3);
    budgets_free(budgets);
    fell(&forest);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(sums_and_lineages_match_a_recount_after_every_change),
        CLUSTER_TEST(a_sum_past_64_bits_is_restored_by_taking_away),
        CLUSTER_TEST(the_nearest_of_the_firmest_limits_is_the_excess),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
