/* The queue by itself: order, shares, priority and kept room. A job is named by one letter. */
#include "base/clock.h"
#include "queue/queue.h"
#include "tests/support/cluster.h"

enum { GPUS = 1, NO_LIMIT = -1, STARVE_MS = 10 * MINUTE_MS };

#define GPUS_OF(count) (&(struct tally){&(struct tally_item){GPUS, SHARE_ALL, (__int128)(count)*1000}, 1, 1})

static struct {
    struct budgets *budgets;
    struct queue *queue;
    struct queue_moment moment;
    struct branch tenants[8];
    struct bound limits[8];
    size_t tenant_count;
    struct job jobs[26];
    uint64_t serial;
    bool nodes_are_short;
    char names[27];
} world;

static bool may_start(void *context, const struct job *job) {
    (void)context;
    return !job->gang || !world.nodes_are_short;
}

static int set_up(void **state) {
    (void)state;
    memset(&world, 0, sizeof world);
    world.budgets = budgets_new(ENFORCE_DENY);
    world.queue = queue_new(world.budgets, (struct queue_owner){.may_start = may_start}, STARVE_MS, 0);
    world.moment = (struct queue_moment){START_MS, 1, .total = GPUS};
    return !world.budgets || !world.queue;
}

static int tear_down(void **state) {
    for (size_t i = 0; i < ARRAY_LEN(world.jobs); i++)
        queue_remove(world.queue, &world.jobs[i]);
    queue_free(world.queue);
    budgets_free(world.budgets);
    for (size_t i = 0; i < world.tenant_count; i++)
        tree_clear_sums(&world.tenants[i]);
    return cluster_teardown(state);
}

static struct branch *tenant(struct branch *parent, int64_t limit) {
    struct branch *branch = &world.tenants[world.tenant_count];
    tree_init(branch, "tenant");
    branch->bounds = &world.limits[world.tenant_count++];
    *branch->bounds = (struct bound){"gpu", GPUS, .milli = limit * 1000};
    branch->bound_count = limit != NO_LIMIT;
    branch->enforcement = ENFORCE_DENY;
    assert_true(tree_set_parent(branch, parent));
    return branch;
}

static void use(struct branch *branch, int gpus) {
    assert_true(tree_charge(branch, GPUS_OF(gpus)));
}

static struct job *job(char name) {
    return &world.jobs[name - 'a'];
}

/* A job keeps the priority, and whether it is a gang, that the test gave it before. */
static void submit(struct branch *branch, const char *names, int gpus) {
    for (; *names; names++) {
        struct job *each = job(*names);
        each->id = each->serial = ++world.serial;
        each->since_ms = world.moment.now_ms;
        each->pods = 1;
        assert_true(queue_put(world.queue, each, branch, gpus ? GPUS_OF(gpus) : &(struct tally){0}));
    }
}

static void note_name(void *context, const struct job *each) {
    (void)context;
    world.names[strlen(world.names)] = (char)('a' + (each - world.jobs));
}

/* Starts all that can start, planned at first and then charged, as the leader does. Returns their names. */
static const char *release(void) {
    struct tally prices[ARRAY_LEN(world.jobs)] = {0};
    struct branch *tenants[ARRAY_LEN(world.jobs)];
    size_t count = 0;
    memset(world.names, 0, sizeof world.names);
    queue_begin(world.queue, world.moment);
    for (struct job *next; (next = queue_next(world.queue)); count++) {
        note_name(NULL, next);
        tenants[count] = job_tenant(next);
        assert_true(tally_merge(&prices[count], job_price(next), 1));
        assert_true(queue_plan(world.queue, tenants[count], &prices[count]));
        queue_remove(world.queue, next);
    }
    while (count--) {
        assert_true(tree_charge(tenants[count], &prices[count]));
        tally_free(&prices[count]);
    }
    return world.names;
}

/* Returns in how many ms the next job starves. */
static int64_t pass(int64_t ms) {
    world.moment.now_ms += ms;
    queue_begin(world.queue, world.moment);
    int64_t next_ms = queue_keep_room(world.queue);
    return next_ms == NEVER ? NEVER : next_ms - world.moment.now_ms;
}

/* Of a request that does not wait. */
static const char *refusal(struct branch *branch, int gpus) {
    struct decision decision = budget_decide(world.budgets, branch, (struct charges){.add = *GPUS_OF(gpus)}, 0);
    return decision_refusal(&decision) ? decision_refusal(&decision)->reason : NULL;
}

static void higher_priority_goes_first_and_then_the_older_job_whatever_its_size(void **state) {
    (void)state;
    struct branch *vision = tenant(NULL, 100);
    job('d')->priority = job('e')->priority = 5;
    job('a')->priority = -1;
    submit(vision, "ab", 1);
    submit(vision, "cd", 2);
    submit(vision, "ef", 1);
    assert_string_equal(release(), "debcfa");
}

static void a_job_that_does_not_fit_is_passed_until_there_is_room(void **state) {
    (void)state;
    struct branch *vision = tenant(NULL, 4);
    use(vision, 2);
    submit(vision, "a", 3);
    submit(vision, "bcd", 1);
    assert_string_equal(release(), "bc");
    assert_string_equal(release(), "");
    use(vision, -3);
    assert_string_equal(release(), "a");
}

static void the_tenant_with_the_least_use_is_next_whatever_the_priorities(void **state) {
    (void)state;
    struct branch *lab = tenant(NULL, 7), *vision = tenant(lab, NO_LIMIT), *speech = tenant(lab, NO_LIMIT);
    use(vision, 2);
    job('a')->priority = job('b')->priority = 1000;
    submit(vision, "abc", 1);
    submit(speech, "wxyz", 1);
    assert_string_equal(release(), "wxayb");
}

static void twice_the_share_gets_twice_the_gpus_and_none_gets_what_is_left(void **state) {
    (void)state;
    struct branch *lab = tenant(NULL, 6), *idle = tenant(lab, NO_LIMIT), *vision = tenant(lab, NO_LIMIT),
                  *speech = tenant(lab, NO_LIMIT);
    idle->share = 0;
    vision->share = 2;
    speech->share = 1;
    submit(idle, "i", 1);
    submit(vision, "abcde", 1);
    submit(speech, "xyz", 1);
    assert_string_equal(release(), "axbcyd");
    use(vision, -3);
    assert_string_equal(release(), "ezi");
}

static void more_namespaces_give_a_department_no_more(void **state) {
    (void)state;
    struct branch *root = tenant(NULL, 6), *many = tenant(root, NO_LIMIT);
    submit(tenant(many, NO_LIMIT), "ab", 1);
    submit(tenant(many, NO_LIMIT), "cd", 1);
    submit(many, "ef", 1);
    submit(tenant(root, NO_LIMIT), "wxyz", 1);
    assert_string_equal(release(), "awcxey");
}

static void a_member_that_has_its_room_goes_first_even_over_a_limit(void **state) {
    (void)state;
    struct branch *vision = tenant(NULL, 2);
    use(vision, 3);
    submit(vision, "a", 1);
    submit(vision, "m", 0);
    assert_string_equal(release(), "m");
}

static void the_listed_order_is_that_of_the_releases_and_changes_nothing(void **state) {
    (void)state;
    struct branch *lab = tenant(NULL, 0), *vision = tenant(lab, NO_LIMIT), *speech = tenant(lab, NO_LIMIT);
    submit(vision, "ab", 2);
    submit(speech, "xyz", 1);
    assert_string_equal(release(), "");
    assert_true(queue_each_in_order(world.queue, note_name, NULL));
    assert_string_equal(world.names, "axybz");
    lab->bounds->milli = 7000;
    world.moment.revision++;
    assert_string_equal(release(), "axybz");
}

static void room_is_kept_from_the_moment_that_a_job_starves(void **state) {
    (void)state;
    struct branch *lab = tenant(NULL, 8), *large = tenant(lab, NO_LIMIT), *small = tenant(lab, NO_LIMIT);
    use(small, 3);
    submit(large, "l", 6);
    assert_int_equal(pass(STARVE_MS - 1), 1);
    submit(small, "a", 1);
    assert_string_equal(release(), "a");
    expect_text("just before", refusal(small, 1), NULL);

    assert_int_equal(pass(1), NEVER);
    expect_text("from then on", refusal(small, 1), REASON_ROOM_KEPT);
    submit(small, "bcd", 1);
    use(small, -1);
    assert_string_equal(release(), "");
    use(small, -2);
    assert_string_equal(release(), "l");
    pass(1);
    assert_string_equal(release(), "b");
}

static void a_job_starves_only_while_it_is_first_in_its_namespace(void **state) {
    (void)state;
    struct branch *vision = tenant(NULL, 8);
    use(vision, 5);
    submit(vision, "ab", 4);
    pass(STARVE_MS);
    use(vision, -1);
    assert_string_equal(release(), "a");
    use(vision, -1);
    assert_int_equal(pass(1), STARVE_MS);
    expect_text("the second", refusal(vision, 1), NULL);
}

static void a_job_that_room_would_not_help_keeps_none_and_is_in_no_ones_way(void **state) {
    (void)state;
    struct branch *vision = tenant(NULL, 8);
    use(vision, 4);
    job('g')->gang = world.nodes_are_short = true;
    submit(vision, "h", 9);
    submit(vision, "g", 4);
    assert_int_equal(pass(STARVE_MS), NEVER);
    expect_text("too large, or short of nodes", refusal(vision, 4), NULL);
    assert_string_equal(release(), "");
    submit(vision, "a", 5);
    pass(0);
    pass(STARVE_MS);
    expect_text("the one behind them", refusal(vision, 4), REASON_ROOM_KEPT);
}

static void a_job_that_its_own_limit_stops_keeps_nothing_from_siblings(void **state) {
    (void)state;
    struct branch *lab = tenant(NULL, 8), *vision = tenant(lab, 4), *speech = tenant(lab, NO_LIMIT);
    use(vision, 1);
    submit(vision, "a", 4);
    pass(STARVE_MS);
    expect_text("its own tenant", refusal(vision, 1), REASON_ROOM_KEPT);
    expect_text("a sibling", refusal(speech, 7), NULL);
    use(speech, 7);
    use(vision, -1);
    pass(1);
    expect_text("once only the parent stops it", refusal(speech, 1), REASON_ROOM_KEPT);
}

static void of_two_that_starve_under_one_limit_the_earlier_starts_first(void **state) {
    (void)state;
    struct branch *lab = tenant(NULL, 8), *vision = tenant(lab, NO_LIMIT), *speech = tenant(lab, NO_LIMIT);
    use(vision, 6);
    submit(vision, "a", 7);
    pass(1);
    submit(speech, "b", 4);
    pass(STARVE_MS);
    use(vision, -4);
    assert_string_equal(release(), "");
    use(vision, -1);
    assert_string_equal(release(), "a");
    pass(1);
    use(vision, -4);
    assert_string_equal(release(), "b");
}

#define QUEUE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        QUEUE_TEST(higher_priority_goes_first_and_then_the_older_job_whatever_its_size),
        QUEUE_TEST(a_job_that_does_not_fit_is_passed_until_there_is_room),
        QUEUE_TEST(the_tenant_with_the_least_use_is_next_whatever_the_priorities),
        QUEUE_TEST(twice_the_share_gets_twice_the_gpus_and_none_gets_what_is_left),
        QUEUE_TEST(more_namespaces_give_a_department_no_more),
        QUEUE_TEST(a_member_that_has_its_room_goes_first_even_over_a_limit),
        QUEUE_TEST(the_listed_order_is_that_of_the_releases_and_changes_nothing),
        QUEUE_TEST(room_is_kept_from_the_moment_that_a_job_starves),
        QUEUE_TEST(a_job_starves_only_while_it_is_first_in_its_namespace),
        QUEUE_TEST(a_job_that_room_would_not_help_keeps_none_and_is_in_no_ones_way),
        QUEUE_TEST(a_job_that_its_own_limit_stops_keeps_nothing_from_siblings),
        QUEUE_TEST(of_two_that_starve_under_one_limit_the_earlier_starts_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
