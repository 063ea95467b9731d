/* Whom the queue evicts, and for whom it then keeps the room. A running job is named by one letter. */
#include "base/clock.h"
#include "budget/guarantees.h"
#include "queue/queue.h"
#include "tests/support/cluster.h"

enum { GPUS = 1, NONE = 0, NODES = 2, STARVE_MS = 10 * MINUTE_MS, MIN_RUNTIME_MS = MINUTE_MS };

#define ITEMS(count)                                        \
    {                                                       \
        {GPUS, SHARE_ALL, (__int128)(count)*1000}, {        \
            GPUS, SHARE_PREEMPTIBLE, (__int128)(count)*1000 \
        }                                                   \
    }
#define FIRM(count) (&(struct tally){(struct tally_item[])ITEMS(count), 1, 2})
#define PREEMPTIBLE(count) (&(struct tally){(struct tally_item[])ITEMS(count), 2, 2})

static struct {
    struct budgets *budgets;
    struct queue *queue;
    struct queue_moment moment;
    struct pricing pricing;
    struct branch tenants[8];
    struct bound limits[8], guarantees[8];
    size_t tenant_count, job_count;
    struct running_job running[26];
    struct running_pod pods[26];
    struct tally charges[26];
    struct free_node nodes[NODES];
    bool has_nodes;
    struct job jobs[80];
    unsigned victims; /* A bit for each letter. */
} world;

static bool may_start(void *context, const struct job *job) {
    (void)context, (void)job;
    return true;
}

static void each_running(void *context, struct branch *tenant, int64_t since_ms, struct arena *arena,
                         void (*each)(void *of_queue, const struct running_job *job), void *of_queue) {
    (void)context, (void)since_ms, (void)arena;
    for (size_t i = 0; i < ARRAY_LEN(world.running); i++)
        if (world.running[i].tenant == tenant)
            each(of_queue, &world.running[i]);
}

static struct job_nodes nodes_for(void *context, const struct job *job, struct arena *arena) {
    (void)context, (void)arena;
    return (struct job_nodes){GPUS, tally_get(job_price(job), GPUS, SHARE_ALL) / job->pods, world.nodes,
                              world.has_nodes ? NODES : 0};
}

static int set_up(void **state) {
    (void)state;
    memset(&world, 0, sizeof world);
    world.budgets = budgets_new(ENFORCE_DENY);
    world.queue = queue_new(world.budgets, (struct queue_owner){NULL, may_start, each_running, .nodes_for = nodes_for},
                            STARVE_MS, MIN_RUNTIME_MS);
    world.moment = (struct queue_moment){START_MS, 1, GPUS, true, &world.pricing};
    for (size_t i = 0; i < NODES; i++)
        world.nodes[i].node = &world.nodes[i];
    return !world.budgets || !world.queue;
}

static int tear_down(void **state) {
    for (size_t i = 0; i < ARRAY_LEN(world.jobs); i++)
        queue_remove(world.queue, &world.jobs[i]);
    queue_free(world.queue);
    budgets_free(world.budgets);
    for (size_t i = 0; i < world.tenant_count; i++)
        tree_clear_sums(&world.tenants[i]);
    for (size_t i = 0; i < ARRAY_LEN(world.charges); i++)
        tally_free(&world.charges[i]);
    return cluster_teardown(state);
}

static struct branch *root(int64_t limit) {
    struct branch *branch = &world.tenants[world.tenant_count];
    tree_init(branch, "root");
    branch->bounds = &world.limits[world.tenant_count++];
    *branch->bounds = (struct bound){"gpu", GPUS, .milli = limit * 1000};
    branch->bound_count = 1;
    branch->enforcement = ENFORCE_DENY;
    branch->when_full = WHEN_FULL_WAIT;
    return branch;
}

static struct branch *tenant(struct branch *parent, int64_t guarantee) {
    struct branch *branch = &world.tenants[world.tenant_count];
    tree_init(branch, "tenant");
    branch->guarantees = &world.guarantees[world.tenant_count++];
    *branch->guarantees = (struct bound){"gpu", GPUS, .milli = guarantee * 1000};
    branch->guarantee_count = guarantee != NONE;
    assert_true(tree_set_parent(branch, parent));
    return branch;
}

static struct branch *refusing(struct branch *branch) {
    branch->when_full = WHEN_FULL_REFUSE;
    assert_true(guarantees_refresh_below(branch));
    return branch;
}

static struct running_job *borrow(struct branch *branch, char name, int gpus, int64_t minutes_ago) {
    struct running_job *job = &world.running[name - 'a'];
    struct tally *charge = &world.charges[name - 'a'];
    assert_true(tally_merge(charge, PREEMPTIBLE(gpus), 1) && tree_charge(branch, charge));
    *job = (struct running_job){job, branch, charge, .started_ms = world.moment.now_ms - minutes_ago * MINUTE_MS};
    return job;
}

static void place(struct running_job *job, int node) {
    job->pods = &world.pods[job - world.running];
    *job->pods = (struct running_pod){&world.nodes[node], job->charge};
    job->pod_count = 1;
    world.has_nodes = true;
}

static void end(char name) {
    struct running_job *job = &world.running[name - 'a'];
    assert_true(tree_charge(job->tenant, PREEMPTIBLE(-tally_get(job->charge, GPUS, SHARE_ALL) / 1000)));
    job->tenant = NULL;
}

static struct job *submit(struct branch *branch, const struct tally *price) {
    struct job *job = &world.jobs[world.job_count++];
    *job = (struct job){world.job_count, .since_ms = world.moment.now_ms, world.job_count, .pods = 1};
    assert_true(queue_put(world.queue, job, branch, price));
    return job;
}

/* A released pod for which the scheduler has found no node. */
static struct job *strand(struct branch *branch, const struct tally *price) {
    struct job *job = &world.jobs[world.job_count++];
    *job = (struct job){world.job_count, .pods = 1};
    assert_true(tree_charge(branch, price) && queue_put_unschedulable(world.queue, job, branch, price));
    return job;
}

static void note_victims(void *context, const struct job *job, const struct running_job *victims, size_t count) {
    (void)context, (void)job;
    for (size_t i = 0; i < count; i++)
        world.victims |= 1U << ((struct running_job *)victims[i].job - world.running);
}

/* In the order of the alphabet. */
static const char *victims(void) {
    char names[27] = "";
    world.victims = 0;
    queue_begin(world.queue, world.moment);
    queue_keep_room(world.queue);
    assert_true(queue_reclaim(world.queue, note_victims, NULL));
    for (int i = 0; i < 26; i++)
        if (world.victims >> i & 1)
            names[strlen(names)] = (char)('a' + i);
    return text_of("%s", names);
}

static struct job *next_job(void) {
    queue_begin(world.queue, world.moment);
    return queue_next(world.queue);
}

static void starve(void) {
    assert_string_equal(victims(), "");
    world.moment.now_ms += STARVE_MS;
    assert_string_equal(victims(), "");
}

/* Of a request that does not wait. */
static const char *refusal(struct branch *branch, const struct tally *price) {
    struct decision decision = budget_decide(world.budgets, branch, (struct charges){.add = *price}, 0);
    return decision_refusal(&decision) ? decision_refusal(&decision)->reason : NULL;
}

#define MADE_FIRM(count) \
    (&(struct tally){&(struct tally_item){GPUS, SHARE_PREEMPTIBLE, (__int128)(count) * -1000}, 1, 1})

static void only_a_job_within_its_guarantee_evicts_and_only_tenants_above_theirs(void **state) {
    (void)state;
    struct branch *lab = root(8), *vision = tenant(lab, 4), *speech = tenant(lab, 2), *robots = tenant(lab, NONE);
    borrow(speech, 'a', 2, 5);
    borrow(robots, 'b', 6, 60);
    submit(vision, PREEMPTIBLE(5));
    assert_string_equal(victims(), "");
    submit(vision, FIRM(2));
    assert_string_equal(victims(), "b");
}

static void none_is_evicted_unless_that_lets_the_job_start(void **state) {
    (void)state;
    struct branch *lab = root(8), *vision = tenant(lab, 4), *speech = tenant(lab, NONE);
    assert_true(tree_charge(speech, FIRM(5)));
    borrow(speech, 'a', 3, 5);
    submit(vision, FIRM(4));
    assert_string_equal(victims(), "");
    assert_true(tree_charge(speech, FIRM(-1)));
    assert_string_equal(victims(), "a");
}

static void a_sibling_has_the_first_claim_on_its_parents_guarantee(void **state) {
    (void)state;
    struct branch *org = root(8), *lab = tenant(org, 8), *vision = tenant(lab, 4);
    borrow(tenant(lab, NONE), 's', 4, 5);
    borrow(tenant(org, NONE), 'c', 4, 60);
    submit(vision, FIRM(4));
    assert_string_equal(victims(), "c");
    lab->guarantees->milli = 7000;
    assert_true(guarantees_refresh(lab));
    world.running['s' - 'a'].started_ms -= HOUR_MS;
    assert_string_equal(victims(), "s");
}

static void a_siblings_firm_work_does_not_keep_a_job_from_evicting_a_cousin(void **state) {
    (void)state;
    struct branch *org = root(8), *lab = tenant(org, NONE), *vision = tenant(lab, 4);
    assert_true(tree_charge(tenant(lab, NONE), FIRM(4)));
    borrow(tenant(org, NONE), 'c', 4, 5);
    submit(vision, FIRM(4));
    assert_string_equal(victims(), "c");
}

static void a_parents_own_namespace_gives_way_to_a_childs_guarantee_but_last(void **state) {
    (void)state;
    struct branch *lab = tenant(root(6), 6), *vision = tenant(lab, 2), *speech = tenant(lab, NONE);
    borrow(lab, 'a', 4, 5);
    borrow(speech, 'b', 2, 60);
    submit(vision, FIRM(2));
    assert_string_equal(victims(), "b");
    end('b');
    assert_true(tree_charge(speech, FIRM(2)));
    assert_string_equal(victims(), "a");
}

static void the_order_is_leaving_unshielded_lowest_priority_and_least_work_lost(void **state) {
    (void)state;
    struct branch *lab = root(5), *vision = tenant(lab, 5), *speech = tenant(lab, NONE);
    borrow(speech, 'e', 1, 2)->shielded = true;
    borrow(speech, 'd', 1, 5)->priority = 1;
    borrow(speech, 'c', 1, 600);
    borrow(speech, 'b', 1, 60);
    borrow(speech, 'a', 1, 6000)->leaving = true;
    for (int count = 1; count <= 5; count++) {
        submit(vision, FIRM(1));
        assert_string_equal(victims(), text_of("%.*s", count, "abcde"));
    }
}

static void a_victim_that_a_larger_one_makes_needless_is_spared(void **state) {
    (void)state;
    struct branch *lab = root(6), *vision = tenant(lab, 6), *speech = tenant(lab, NONE);
    borrow(speech, 'a', 1, 5);
    borrow(speech, 'b', 1, 60);
    borrow(speech, 'c', 4, 600);
    submit(vision, FIRM(5));
    assert_string_equal(victims(), "ac");
}

static void victims_are_chosen_on_one_node_and_nothing_starts_before_it_is_clear(void **state) {
    (void)state;
    struct branch *lab = root(100), *vision = tenant(lab, 4), *speech = tenant(lab, NONE);
    place(borrow(speech, 'a', 2, 5), 0);
    place(borrow(speech, 'b', 2, 6), 1);
    place(borrow(speech, 'c', 2, 7), 1);
    place(borrow(speech, 'd', 2, 600), 0);
    struct job *job = submit(vision, FIRM(4));
    submit(speech, PREEMPTIBLE(2));
    assert_string_equal(victims(), "bc");
    assert_null(next_job());
    end('b');
    end('c');
    world.nodes[1].milli = 4000;
    assert_string_equal(victims(), "");
    assert_ptr_equal(next_job(), job);
}

static void a_job_is_safe_until_it_has_run_for_the_minimum(void **state) {
    (void)state;
    struct branch *lab = root(4), *vision = tenant(lab, 4);
    borrow(tenant(lab, NONE), 'a', 4, 0);
    submit(vision, FIRM(4));
    world.moment.now_ms += MIN_RUNTIME_MS - 1;
    assert_string_equal(victims(), "");
    world.moment.now_ms++;
    assert_string_equal(victims(), "a");
}

static void priority_evicts_only_lower_priority_in_its_own_namespace(void **state) {
    (void)state;
    struct branch *lab = root(4), *vision = tenant(lab, NONE);
    borrow(tenant(lab, NONE), 'a', 2, 5);
    borrow(vision, 'b', 2, 60)->priority = 5;
    struct job *job = submit(vision, PREEMPTIBLE(2));
    job->pod_priority = 5;
    assert_string_equal(victims(), "");
    job->pod_priority = 6;
    assert_string_equal(victims(), "b");
}

static void freed_room_is_not_for_a_sibling_that_shares_the_guarantee(void **state) {
    (void)state;
    struct branch *org = root(6), *lab = tenant(org, NONE), *vision = tenant(lab, 4), *speech = tenant(lab, NONE),
                  *robots = tenant(org, 2);
    borrow(speech, 'a', 2, 5);
    borrow(tenant(org, NONE), 'b', 4, 60);
    submit(vision, FIRM(4));
    assert_string_equal(victims(), "b");
    end('a');
    assert_string_equal(victims(), "b");
    expect_text("the sibling", refusal(speech, PREEMPTIBLE(2)), REASON_ROOM_KEPT);
    expect_text("a guarantee of its own", refusal(robots, FIRM(2)), NULL);
}

static void freed_room_is_not_for_a_job_that_it_brings_within_a_guarantee(void **state) {
    (void)state;
    struct branch *org = root(4), *lab = tenant(org, 3), *vision = tenant(lab, 1);
    assert_true(tree_charge(tenant(org, NONE), FIRM(1)));
    borrow(tenant(lab, NONE), 'a', 3, 5);
    submit(vision, PREEMPTIBLE(3));
    struct job *job = submit(vision, PREEMPTIBLE(1));
    assert_string_equal(victims(), "a");
    end('a');
    assert_string_equal(victims(), "");
    assert_ptr_equal(next_job(), job);
}

static void what_cannot_be_borrowed_is_no_part_of_the_room_that_is_owed(void **state) {
    (void)state;
    struct branch *lab = root(8), *vision = tenant(lab, 4), *speech = tenant(lab, NONE);
    refusing(tenant(lab, 4));
    borrow(speech, 'a', 2, 5);
    submit(vision, FIRM(4));
    assert_string_equal(victims(), "a");
    expect_text("a borrower", refusal(speech, PREEMPTIBLE(2)), REASON_ROOM_KEPT);
}

static void a_victim_frees_nothing_of_a_guarantee_that_cannot_be_borrowed(void **state) {
    (void)state;
    struct branch *lab = root(6), *vision = tenant(lab, 4), *speech = tenant(lab, NONE);
    borrow(refusing(tenant(lab, 2)), 'a', 4, 5);
    borrow(speech, 'b', 2, 60);
    submit(vision, FIRM(4));
    assert_string_equal(victims(), "ab");
}

static void a_guarantee_that_cannot_be_borrowed_shields_no_sibling(void **state) {
    (void)state;
    struct branch *org = root(8), *lab = tenant(org, 4), *vision = tenant(org, 4);
    refusing(tenant(lab, 2));
    borrow(tenant(lab, NONE), 'a', 4, 5);
    submit(vision, FIRM(4));
    assert_string_equal(victims(), "a");
}

static void a_starved_job_evicts_what_filled_its_room_in_but_for_higher_priorities(void **state) {
    (void)state;
    struct branch *lab = root(4), *vision = tenant(lab, NONE);
    borrow(vision, 'a', 2, 60);
    submit(vision, FIRM(4));
    starve();
    struct running_job *filler = borrow(vision, 'b', 2, 0);
    expect_text("making it firm", refusal(vision, MADE_FIRM(2)), REASON_ROOM_KEPT);
    world.moment.now_ms += MIN_RUNTIME_MS;
    assert_string_equal(victims(), "");
    end('a');
    filler->priority = 1;
    assert_string_equal(victims(), "");
    filler->priority = 0;
    filler->had_kept_room = true;
    assert_string_equal(victims(), "");
    filler->had_kept_room = false;
    filler->pending = true;
    assert_string_equal(victims(), "");
    filler->pending = false;
    assert_string_equal(victims(), "b");
}

static void a_starved_job_keeps_its_claim_on_a_parents_limit_while_it_evicts(void **state) {
    (void)state;
    struct branch *lab = root(4), *vision = root(3), *speech = tenant(lab, NONE);
    assert_true(tree_set_parent(vision, lab));
    borrow(speech, 'a', 2, 60);
    submit(vision, FIRM(3));
    starve();
    borrow(speech, 'b', 2, 0);
    end('a');
    world.moment.now_ms += MIN_RUNTIME_MS;
    assert_string_equal(victims(), "b");
    assert_string_equal(victims(), "b");
}

static void firm_room_beside_the_guarantees_is_kept_for_a_job_that_it_can_hold(void **state) {
    (void)state;
    struct branch *lab = root(8), *speech = tenant(lab, NONE), *robots = tenant(lab, NONE);
    tenant(lab, 4);
    assert_true(tree_charge(speech, FIRM(2)));
    submit(robots, FIRM(7));
    starve();
    expect_text("one that it cannot", refusal(speech, FIRM(1)), NULL);
    submit(robots, FIRM(4));
    starve();
    expect_text("the one behind it", refusal(speech, FIRM(1)), REASON_ROOM_KEPT);
}

static void work_is_made_firm_only_within_a_limit_that_was_lowered(void **state) {
    (void)state;
    struct branch *lab = root(4);
    assert_true(tree_charge(lab, FIRM(2)));
    borrow(lab, 'a', 6, 5);
    expect_text("up to it", refusal(lab, MADE_FIRM(2)), NULL);
    expect_text("past it", refusal(lab, MADE_FIRM(3)), REASON_OVER_BUDGET);
}

static void one_tenants_many_hopeless_jobs_do_not_keep_another_from_its_guarantee(void **state) {
    (void)state;
    struct branch *lab = root(100), *vision = tenant(lab, 4), *speech = tenant(lab, NONE);
    borrow(speech, 'a', 1, 60);
    borrow(tenant(lab, NONE), 'b', 97, 5);
    assert_true(tree_charge(vision, FIRM(2)));
    for (int gpus = 2; gpus < 72; gpus++)
        submit(speech, PREEMPTIBLE(gpus))->pod_priority = 1;
    submit(vision, FIRM(2));
    assert_string_equal(victims(), "b");
}

static void the_rest_of_a_broken_gang_goes_though_it_is_within_a_guarantee(void **state) {
    (void)state;
    struct branch *lab = root(4), *vision = tenant(lab, 2), *speech = tenant(lab, 2);
    struct running_job *gang = borrow(speech, 'a', 2, 5);
    submit(vision, FIRM(2));
    borrow(tenant(lab, NONE), 'b', 2, 0); /* Too young to go. */
    assert_string_equal(victims(), "");
    gang->broken = true;
    assert_string_equal(victims(), "a");
}

static void freed_room_goes_to_the_job_that_evicted_first_whatever_the_order_of_the_queue(void **state) {
    (void)state;
    struct branch *lab = root(5), *vision = tenant(lab, 3), *speech = tenant(lab, 2), *robots = tenant(lab, NONE);
    assert_true(tree_charge(vision, FIRM(1)));
    borrow(robots, 'a', 2, 5);
    borrow(robots, 'b', 2, 60);
    struct job *first = submit(vision, FIRM(2));
    assert_string_equal(victims(), "a");
    submit(speech, FIRM(2));
    assert_string_equal(victims(), "ab");
    end('a');
    assert_string_equal(victims(), "b");
    assert_ptr_equal(next_job(), first);
}

static void a_job_for_which_evictions_were_not_enough_loses_its_turn(void **state) {
    (void)state;
    struct branch *lab = root(4), *vision = tenant(lab, 2), *speech = tenant(lab, 2), *robots = tenant(lab, NONE);
    borrow(robots, 'a', 2, 5);
    borrow(robots, 'b', 2, 60);
    submit(vision, FIRM(2));
    struct job *second = submit(speech, FIRM(2));
    assert_string_equal(victims(), "ab");
    assert_true(tree_charge(vision, FIRM(1)));
    assert_string_equal(victims(), "ab");
    assert_true(tree_charge(vision, FIRM(-1)));
    end('a');
    assert_string_equal(victims(), "b");
    assert_ptr_equal(next_job(), second);
}

static void a_job_that_gets_the_surplus_of_anothers_victim_waits_until_that_has_gone(void **state) {
    (void)state;
    struct branch *lab = root(5), *vision = tenant(lab, 3);
    borrow(vision, 'a', 1, 5);
    borrow(vision, 'b', 1, 5);
    borrow(tenant(lab, NONE), 'c', 3, 5);
    struct job *first = submit(vision, FIRM(2));
    first->pod_priority = 1;
    submit(vision, PREEMPTIBLE(1));
    assert_string_equal(victims(), "abc");
    end('a');
    assert_string_equal(victims(), "c");
    assert_null(next_job());
    end('c');
    assert_string_equal(victims(), "");
    assert_ptr_equal(next_job(), first);
}

static void nothing_of_a_namespace_starts_while_it_clears_a_node_of_its_own_jobs(void **state) {
    (void)state;
    struct branch *lab = root(100), *vision = tenant(lab, NONE);
    place(borrow(vision, 'a', 2, 5), 0);
    struct job *pod = strand(vision, FIRM(2));
    pod->pod_priority = 1;
    assert_string_equal(victims(), "a");
    end('a');
    world.nodes[0].milli = 2000;
    struct job *replacement = submit(vision, PREEMPTIBLE(2));
    assert_string_equal(victims(), "");
    assert_null(next_job());
    struct job *other = submit(tenant(lab, NONE), FIRM(1));
    assert_ptr_equal(next_job(), other);
    queue_remove(world.queue, other);
    queue_remove(world.queue, pod);
    assert_string_equal(victims(), "");
    assert_ptr_equal(next_job(), replacement);
}

static void an_idle_guarantee_that_is_owed_to_a_job_is_not_for_another_below_it(void **state) {
    (void)state;
    struct branch *org = root(7), *lab = refusing(tenant(org, 3)), *vision = tenant(lab, NONE);
    refusing(tenant(org, 3));
    vision->when_full = WHEN_FULL_WAIT;
    assert_true(tree_charge(tenant(org, NONE), FIRM(1)));
    borrow(vision, 'a', 1, 5);
    submit(vision, PREEMPTIBLE(3))->pod_priority = 1;
    assert_string_equal(victims(), "a");
    expect_text("its replacement", refusal(vision, PREEMPTIBLE(1)), REASON_ROOM_KEPT);
}

static void room_stays_owed_for_five_seconds_while_a_borrower_is_only_held(void **state) {
    (void)state;
    struct branch *lab = root(4), *vision = tenant(lab, 4), *speech = tenant(lab, NONE);
    borrow(speech, 'a', 3, 5);
    submit(vision, FIRM(4));
    assert_string_equal(victims(), "a");
    assert_true(tree_charge(speech, PREEMPTIBLE(1)));
    end('a');
    world.moment.now_ms += 5 * SECOND_MS - 1;
    assert_string_equal(victims(), "");
    expect_text("until then", refusal(speech, PREEMPTIBLE(3)), REASON_ROOM_KEPT);
    world.moment.now_ms++;
    assert_string_equal(victims(), "");
    expect_text("afterwards", refusal(speech, PREEMPTIBLE(3)), NULL);
}

static void a_guarantee_on_another_key_gives_no_right_to_room_that_is_owed(void **state) {
    (void)state;
    enum { OTHER = GPUS + 1 };
    struct branch *lab = root(4), *vision = tenant(lab, 4), *speech = tenant(lab, 1);
    speech->guarantees->counter = OTHER;
    assert_true(guarantees_refresh(speech));
    borrow(tenant(lab, NONE), 'a', 3, 5);
    submit(vision, FIRM(3));
    assert_string_equal(victims(), "a");
    end('a');
    struct tally_item both[] = {{GPUS, SHARE_ALL, 2000}, {GPUS, SHARE_PREEMPTIBLE, 2000}, {OTHER, SHARE_ALL, 1000}};
    expect_text("speech", refusal(speech, &(struct tally){both, 3, 3}), REASON_ROOM_KEPT);
}

static void a_guarantee_of_a_class_takes_back_its_part_of_total_and_no_more(void **state) {
    (void)state;
    enum { H100 = GPUS + 1, L4 };
    struct branch *lab = root(8), *vision = tenant(lab, 1);
    vision->guarantees->counter = H100;
    assert_true(guarantees_refresh(vision));
    borrow(tenant(lab, NONE), 'a', 8, 5);
    struct tally_item both[] = {{GPUS, SHARE_ALL, 8000}, {H100, SHARE_ALL, 1000}, {L4, SHARE_ALL, 7000}};
    submit(vision, &(struct tally){both, 3, 3});
    assert_string_equal(victims(), "");
    struct tally_item weighs_two[] = {{GPUS, SHARE_ALL, 2000}, {H100, SHARE_ALL, 1000}};
    submit(vision, &(struct tally){weighs_two, 2, 2});
    assert_string_equal(victims(), "a");
}

static void no_node_is_cleared_of_a_tenant_whose_next_pod_no_shared_limit_would_hold_back(void **state) {
    (void)state;
    struct branch *org = root(100), *lab = root(4), *vision = tenant(lab, 2);
    assert_true(tree_set_parent(lab, org));
    place(borrow(tenant(org, NONE), 'a', 2, 5), 0);
    strand(vision, FIRM(2));
    org->enforcement = ENFORCE_WARN;
    assert_string_equal(victims(), "");
    org->enforcement = ENFORCE_DENY;
    org->bounds->counter = GPUS + 1;
    assert_string_equal(victims(), "");
    org->bounds->counter = GPUS;
    assert_string_equal(victims(), "a");
}

static void many_pods_that_no_node_can_hold_do_not_keep_another_from_clearing_one(void **state) {
    (void)state;
    struct branch *lab = root(1000), *vision = tenant(lab, 2), *speech = tenant(lab, 500);
    place(borrow(tenant(lab, NONE), 'a', 2, 5), 0);
    for (int i = 0; i < 40; i++)
        strand(speech, FIRM(3));
    strand(vision, FIRM(2));
    victims();
    for (int round = 0; round < 5; round++)
        assert_string_equal(victims(), "a");
}

static void a_pod_that_leaves_its_cleared_node_free_for_15_seconds_evicts_no_more(void **state) {
    (void)state;
    struct branch *lab = root(100), *vision = tenant(lab, 2), *speech = tenant(lab, NONE);
    place(borrow(speech, 'a', 2, 5), 0);
    strand(vision, FIRM(2));
    assert_string_equal(victims(), "a");
    end('a');
    world.nodes[0].milli = 2000;
    assert_string_equal(victims(), "");
    world.moment.now_ms += 15 * SECOND_MS - 1;
    assert_string_equal(victims(), "");
    expect_text("until then", refusal(speech, PREEMPTIBLE(2)), REASON_ROOM_KEPT);
    world.moment.now_ms++;
    place(borrow(speech, 'b', 2, 5), 0);
    world.nodes[0].milli = 0;
    assert_string_equal(victims(), "");
    expect_text("afterwards", refusal(speech, PREEMPTIBLE(2)), NULL);
}

#define RECLAIM_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        RECLAIM_TEST(only_a_job_within_its_guarantee_evicts_and_only_tenants_above_theirs),
        RECLAIM_TEST(none_is_evicted_unless_that_lets_the_job_start),
        RECLAIM_TEST(a_sibling_has_the_first_claim_on_its_parents_guarantee),
        RECLAIM_TEST(a_siblings_firm_work_does_not_keep_a_job_from_evicting_a_cousin),
        RECLAIM_TEST(a_parents_own_namespace_gives_way_to_a_childs_guarantee_but_last),
        RECLAIM_TEST(the_order_is_leaving_unshielded_lowest_priority_and_least_work_lost),
        RECLAIM_TEST(a_victim_that_a_larger_one_makes_needless_is_spared),
        RECLAIM_TEST(victims_are_chosen_on_one_node_and_nothing_starts_before_it_is_clear),
        RECLAIM_TEST(a_job_is_safe_until_it_has_run_for_the_minimum),
        RECLAIM_TEST(priority_evicts_only_lower_priority_in_its_own_namespace),
        RECLAIM_TEST(freed_room_is_not_for_a_sibling_that_shares_the_guarantee),
        RECLAIM_TEST(freed_room_is_not_for_a_job_that_it_brings_within_a_guarantee),
        RECLAIM_TEST(what_cannot_be_borrowed_is_no_part_of_the_room_that_is_owed),
        RECLAIM_TEST(a_victim_frees_nothing_of_a_guarantee_that_cannot_be_borrowed),
        RECLAIM_TEST(a_guarantee_that_cannot_be_borrowed_shields_no_sibling),
        RECLAIM_TEST(a_starved_job_evicts_what_filled_its_room_in_but_for_higher_priorities),
        RECLAIM_TEST(a_starved_job_keeps_its_claim_on_a_parents_limit_while_it_evicts),
        RECLAIM_TEST(firm_room_beside_the_guarantees_is_kept_for_a_job_that_it_can_hold),
        RECLAIM_TEST(work_is_made_firm_only_within_a_limit_that_was_lowered),
        RECLAIM_TEST(one_tenants_many_hopeless_jobs_do_not_keep_another_from_its_guarantee),
        RECLAIM_TEST(the_rest_of_a_broken_gang_goes_though_it_is_within_a_guarantee),
        RECLAIM_TEST(freed_room_goes_to_the_job_that_evicted_first_whatever_the_order_of_the_queue),
        RECLAIM_TEST(a_job_for_which_evictions_were_not_enough_loses_its_turn),
        RECLAIM_TEST(a_job_that_gets_the_surplus_of_anothers_victim_waits_until_that_has_gone),
        RECLAIM_TEST(nothing_of_a_namespace_starts_while_it_clears_a_node_of_its_own_jobs),
        RECLAIM_TEST(an_idle_guarantee_that_is_owed_to_a_job_is_not_for_another_below_it),
        RECLAIM_TEST(room_stays_owed_for_five_seconds_while_a_borrower_is_only_held),
        RECLAIM_TEST(a_guarantee_on_another_key_gives_no_right_to_room_that_is_owed),
        RECLAIM_TEST(a_guarantee_of_a_class_takes_back_its_part_of_total_and_no_more),
        RECLAIM_TEST(no_node_is_cleared_of_a_tenant_whose_next_pod_no_shared_limit_would_hold_back),
        RECLAIM_TEST(many_pods_that_no_node_can_hold_do_not_keep_another_from_clearing_one),
        RECLAIM_TEST(a_pod_that_leaves_its_cleared_node_free_for_15_seconds_evicts_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
