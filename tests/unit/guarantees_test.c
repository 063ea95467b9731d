/* The running sums of guarantees against the plain recursive formulas, over random trees that keep changing. */
#include "budget/guarantees.h"
#include "budget/room.h"
#include "tests/support/cluster.h"

enum { BRANCHES = 8, NONE = -1, GPUS = 1, SEEDS = 40, CHANGES = 150 };

struct use {
    int64_t firm[BRANCHES], preemptible[BRANCHES];
};

static struct {
    struct branch branches[BRANCHES];
    struct bound guarantees[BRANCHES];
    struct tally plans[BRANCHES];
    int parents[BRANCHES];
    struct use use;
    uint64_t random;
    const char *run;
} forest;

static int draw(int low, int high) {
    return (int)random_between(&forest.random, low, high);
}

#define PRICE(milli, preemptible)                                                                       \
    (&(struct tally){(struct tally_item[]){{GPUS, SHARE_ALL, milli}, {GPUS, SHARE_PREEMPTIBLE, milli}}, \
                     1 + (preemptible), 2})

static bool has_cycle(void) {
    for (int i = 0; i < BRANCHES; i++)
        for (int at = i, steps = 0; at != NONE; at = forest.parents[at])
            if (steps++ == BRANCHES)
                return true;
    return false;
}

static bool waits(int at) {
    while (at != NONE && !forest.branches[at].when_full)
        at = forest.parents[at];
    return at != NONE && forest.branches[at].when_full == WHEN_FULL_WAIT;
}

/* SHARE_ALL counts no use, SHARE_FIRM firm use, and SHARE_PREEMPTIBLE all use but no guarantee of a tenant that waits.
 */
static int64_t own(const struct use *use, int at, enum share share) {
    return share == SHARE_ALL ? 0 : use->firm[at] + (share == SHARE_FIRM ? 0 : use->preemptible[at]);
}

static int64_t used(const struct use *use, int at, enum share share) {
    int64_t sum = own(use, at, share);
    for (int child = 0; child < BRANCHES; child++)
        sum += forest.parents[child] == at ? used(use, child, share) : 0;
    return sum;
}

static int64_t formula(const struct use *use, int at, enum share share);

static int64_t inside(const struct use *use, int at, enum share share) {
    int64_t sum = own(use, at, share);
    for (int child = 0; child < BRANCHES; child++)
        sum += forest.parents[child] == at ? formula(use, child, share) : 0;
    return sum;
}

static int64_t formula(const struct use *use, int at, enum share share) {
    bool counts = forest.branches[at].guarantee_count && !(share == SHARE_PREEMPTIBLE && waits(at));
    return max64(counts ? forest.guarantees[at].milli : 0, inside(use, at, share));
}

/* Returns by how much it has changed one branch's use, which may be 0. */
static int64_t change_use(struct use *use, int at, bool preemptible) {
    int64_t *milli = preemptible ? &use->preemptible[at] : &use->firm[at], old = *milli;
    *milli = draw(0, 1) ? 0 : draw(1, 4);
    return *milli - old;
}

static void change(void) {
    int at = draw(0, BRANCHES - 1), choice = draw(0, 9);
    struct branch *branch = &forest.branches[at];
    if (choice < 2) {
        int parent = forest.parents[at] = draw(NONE, draw(0, 9) ? at - 1 : BRANCHES - 1);
        assert_true(tree_set_parent(branch, parent == NONE ? NULL : &forest.branches[parent]));
    } else if (choice < 4) {
        forest.guarantees[at].milli = draw(0, 8);
        branch->guarantee_count = draw(0, 3) > 0;
        assert_true(guarantees_refresh(branch));
    } else if (choice < 5) {
        branch->when_full = (enum when_full)draw(WHEN_FULL_UNSET, WHEN_FULL_WAIT);
        assert_true(guarantees_refresh_below(branch));
    } else {
        bool preemptible = draw(0, 1);
        int64_t more = change_use(&forest.use, at, preemptible);
        assert_true(!more || tree_charge(branch, PRICE(more, preemptible)));
    }
}

static void in_random_trees(void (*check)(void)) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        memset(&forest, 0, sizeof forest);
        forest.random = seed;
        for (int i = 0; i < BRANCHES; i++) {
            tree_init(&forest.branches[i], "tenant");
            forest.guarantees[i].counter = GPUS;
            forest.branches[i].guarantees = &forest.guarantees[i];
            forest.branches[i].enforcement = ENFORCE_DENY;
            forest.parents[i] = NONE;
        }
        for (int i = 0; i < CHANGES; i++) {
            forest.run = text_of("seed %d, change %d", (int)seed, i);
            change();
            if (!has_cycle())
                check();
        }
        for (int i = 0; i < BRANCHES; i++)
            tree_clear_sums(&forest.branches[i]);
    }
}

static void check_sums(void) {
    static const enum share shares[] = {SHARE_ALL, SHARE_FIRM, SHARE_PREEMPTIBLE};
    for (int at = 0; at < BRANCHES; at++) {
        for (const enum share *share = shares; share < shares + ARRAY_LEN(shares); share++) {
            int64_t use = used(&forest.use, at, *share);
            expect_number(forest.run, tally_get(&forest.branches[at].above, GPUS, *share),
                          formula(&forest.use, at, *share) - use);
            expect_number(forest.run, tally_get(&forest.branches[at].below, GPUS, *share),
                          inside(&forest.use, at, *share) - use);
        }
    }
}

static void the_sums_are_what_the_formulas_give_after_any_change(void **state) {
    (void)state;
    in_random_trees(check_sums);
}

static struct tally *plan_of(const void *context, const struct branch *tenant) {
    (void)context;
    return &forest.plans[tenant - forest.branches];
}

static void plan_a_change(struct use *use) {
    int at = draw(0, BRANCHES - 1);
    bool preemptible = draw(0, 1);
    int64_t more = change_use(use, at, preemptible), size = more < 0 ? -more : more;
    int times = (more > 0) - (more < 0);
    TREE_EACH_UP (each, &forest.branches[at])
        assert_true(tally_merge(plan_of(NULL, each), PRICE(size, preemptible), -times));
    assert_true(guarantees_plan(&forest.branches[at], PRICE(size, preemptible), times, (struct plans){.of = plan_of}));
}

/* The least limit on `at` under which the use may go from one to the other. */
static int64_t least_limit(const struct use *before, const struct use *after, int at) {
    int64_t least = used(after, at, SHARE_PREEMPTIBLE);
    if (inside(after, at, SHARE_FIRM) > inside(before, at, SHARE_FIRM))
        least = max64(least, inside(after, at, SHARE_FIRM));
    if (inside(after, at, SHARE_PREEMPTIBLE) > inside(before, at, SHARE_PREEMPTIBLE))
        least = max64(least, inside(after, at, SHARE_PREEMPTIBLE));
    return least;
}

static void check_room(void) {
    struct budgets *budgets = budgets_new(ENFORCE_DENY);
    struct use before = forest.use;
    for (int left = draw(0, 4); left > 0; left--)
        plan_a_change(&before);
    int tenant = draw(0, BRANCHES - 1), more = draw(1, 5);
    bool preemptible = draw(0, 1);
    struct use after = before;
    (preemptible ? after.preemptible : after.firm)[tenant] += more;
    for (int at = tenant; at != NONE; at = forest.parents[at]) {
        struct charges charges = {*PRICE(more, preemptible), forest.plans[at], .plans = {.of = plan_of}};
        for (int lacking = 0; lacking <= 1; lacking++) {
            struct bound limit = {.counter = GPUS, .milli = least_limit(&before, &after, at) - lacking};
            struct objection found =
                room_object(budgets, &forest.branches[tenant], &forest.branches[at], &limit, &charges);
            expect_number(forest.run, found.tenant != NULL, lacking);
        }
    }
    for (int i = 0; i < BRANCHES; i++)
        tally_free(&forest.plans[i]);
    budgets_free(budgets);
}

static void a_request_fits_the_least_limit_that_the_formulas_allow_whatever_is_planned(void **state) {
    (void)state;
    in_random_trees(check_room);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_sums_are_what_the_formulas_give_after_any_change, cluster_teardown),
        cmocka_unit_test_teardown(a_request_fits_the_least_limit_that_the_formulas_allow_whatever_is_planned,
                                  cluster_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
