/* Time limits in the queue by itself: who may fill in kept room, and by when jobs start. Times are minutes. */
#include "base/clock.h"
#include "queue/queue.h"
#include "tests/support/cluster.h"

enum { GPUS = 1, NONE = 0 };

#define GPUS_OF(count) (&(struct tally){&(struct tally_item){GPUS, SHARE_ALL, (__int128)(count)*1000}, 1, 1})

static struct {
    struct budgets *budgets;
    struct queue *queue;
    struct branch lab, large, small;
    struct bound limit, own_limit;
    struct job jobs[8];
    struct run {
        int gpus, ends;
    } runs[8]; /* All of the tenant `small`. */
    size_t job_count, run_count;
} world;

static int64_t at(int minutes) {
    return START_MS + (int64_t)minutes * MINUTE_MS;
}

static bool may_start(void *context, const struct job *job) {
    (void)context;
    (void)job;
    return true;
}

static void each_end(void *context, const struct branch *tenant,
                     void (*each)(void *of_queue, int64_t ends_ms, const struct tally *charge), void *of_queue) {
    (void)context;
    for (size_t i = 0; tenant == &world.small && i < world.run_count; i++)
        if (world.runs[i].ends)
            each(of_queue, at(world.runs[i].ends), GPUS_OF(world.runs[i].gpus));
}

static int set_up(void **state) {
    (void)state;
    memset(&world, 0, sizeof world);
    world.budgets = budgets_new(ENFORCE_DENY);
    world.queue = queue_new(world.budgets, (struct queue_owner){.may_start = may_start, .each_end = each_end}, 0, 0);
    tree_init(&world.lab, "lab");
    tree_init(&world.large, "large");
    tree_init(&world.small, "small");
    world.limit = (struct bound){"gpu", GPUS, .milli = 8000};
    world.lab.bounds = &world.limit;
    world.lab.bound_count = 1;
    world.lab.enforcement = world.large.enforcement = ENFORCE_DENY;
    return !world.queue || !tree_set_parent(&world.large, &world.lab) || !tree_set_parent(&world.small, &world.lab);
}

static int tear_down(void **state) {
    for (size_t i = 0; i < world.job_count; i++)
        queue_remove(world.queue, &world.jobs[i]);
    queue_free(world.queue);
    budgets_free(world.budgets);
    tree_clear_sums(&world.lab);
    tree_clear_sums(&world.large);
    tree_clear_sums(&world.small);
    return cluster_teardown(state);
}

static struct run *run(int gpus, int ends) {
    assert_true(tree_charge(&world.small, GPUS_OF(gpus)));
    world.runs[world.run_count] = (struct run){gpus, ends};
    return &world.runs[world.run_count++];
}

static struct job *submit(struct branch *tenant, int gpus, int runtime) {
    struct job *job = &world.jobs[world.job_count++];
    *job = (struct job){world.job_count, .since_ms = at(-1), world.job_count, 1, .runtime_ms = at(runtime) - at(0)};
    assert_true(queue_put(world.queue, job, tenant, GPUS_OF(gpus)));
    return job;
}

static struct job *next_at(int minutes) {
    queue_begin(world.queue, (struct queue_moment){at(minutes), 1, .total = GPUS});
    queue_keep_room(world.queue);
    return queue_next(world.queue);
}

/* For each job, in the order of submission; "-" where it is not known. */
static const char *starts(void) {
    struct forecast forecast = {0};
    const char *text = "";
    next_at(0);
    for (size_t i = 0; i < world.job_count; i++) {
        int64_t ms = queue_forecast(world.queue, &forecast, &world.jobs[i]);
        text = ms ? text_of("%s %d", text, (int)((ms - START_MS) / MINUTE_MS)) : text_of("%s -", text);
    }
    forecast_free(&forecast);
    return text;
}

static void a_job_fills_in_kept_room_only_if_it_ends_before_the_rest_is_free(void **state) {
    (void)state;
    run(2, 600);
    run(2, 60);
    run(2, 30);
    submit(&world.large, 6, NONE);
    submit(&world.small, 2, NONE);
    submit(&world.small, 2, 61);
    assert_null(next_at(0));
    struct job *brief = submit(&world.small, 2, 60);
    assert_ptr_equal(next_at(0), brief);
    assert_null(next_at(1));
}

static void nothing_fills_in_while_work_with_no_time_limit_is_in_the_way(void **state) {
    (void)state;
    run(3, NONE);
    run(3, 60);
    submit(&world.large, 6, NONE);
    submit(&world.small, 1, 1);
    assert_null(next_at(0));
}

static void a_late_end_gives_no_more_time_to_fill_in(void **state) {
    (void)state;
    struct run *running = run(6, 60);
    submit(&world.large, 8, NONE);
    submit(&world.small, 2, 90);
    assert_null(next_at(0));
    running->ends = 120;
    assert_null(next_at(1));
}

static void jobs_start_by_the_ends_of_those_before_them(void **state) {
    (void)state;
    run(2, 40);
    run(2, 10);
    run(2, 30);
    run(2, 20);
    submit(&world.large, 4, 5);
    submit(&world.large, 9, 5);
    submit(&world.large, 6, 100);
    submit(&world.large, 4, NONE);
    submit(&world.large, 8, 5);
    submit(&world.large, 1, 5);
    expect_text("starts", starts(), " 20 - 30 130 - -");
}

static void a_job_that_its_own_limit_stops_for_long_leaves_its_siblings_a_time(void **state) {
    (void)state;
    world.own_limit = (struct bound){"gpu", GPUS, .milli = 2000};
    world.large.bounds = &world.own_limit;
    world.large.bound_count = 1;
    assert_true(tree_charge(&world.large, GPUS_OF(2)));
    run(6, 45);
    submit(&world.large, 2, 5);
    submit(&world.small, 4, 5);
    expect_text("starts", starts(), " - 45");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_job_fills_in_kept_room_only_if_it_ends_before_the_rest_is_free),
        TEST(nothing_fills_in_while_work_with_no_time_limit_is_in_the_way),
        TEST(a_late_end_gives_no_more_time_to_fill_in),
        TEST(jobs_start_by_the_ends_of_those_before_them),
        TEST(a_job_that_its_own_limit_stops_for_long_leaves_its_siblings_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
