/* Usage: sim [--first SEED] [--count N] [--jobs N] [--seconds N] [--only CHECK]   runs schedules, and prints TAP
 *        sim --replay SEED [--only CHECK]                                         prints one schedule's trace
 * With --seconds, each job stops once it has had that much CPU time. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lua/policy.h"
#include "tests/sim/sim.h"

/* The linker sends the engine's calls here (--wrap). Every schedule runs the shipped policy, which keeps no state, so
 * it is compiled once. And the time that Lua takes must not decide where a step ends. */
struct policy *__real_policy_load(const struct policy_source *source, struct error *err);
struct policy *__wrap_policy_load(const struct policy_source *source, struct error *err);
void __wrap_policy_free(struct policy *policy);
int64_t __wrap_policy_spent_us(const struct policy *policy);

struct policy *__wrap_policy_load(const struct policy_source *source, struct error *err) {
    static struct policy *shipped;
    if (source->files.count)
        abort();
    if (!shipped)
        shipped = __real_policy_load(source, err);
    return shipped;
}

void __wrap_policy_free(struct policy *policy) {
    (void)policy;
}

int64_t __wrap_policy_spent_us(const struct policy *policy) {
    (void)policy;
    return 0;
}

enum { MAX_JOBS = 256, REPEAT_EVERY = 99 };

static struct { uint64_t first, count, jobs, seconds; } options = {1, 1000, 1, UINT64_MAX};

/* Shared with the parent, which thus knows the seed of a job that crashes. */
static struct board {
    _Atomic bool stop;
    struct job {
        pid_t pid;
        uint64_t seed, schedules, counts[EVENT_COUNT];
        double cpu_seconds;
        struct error failure;
    } jobs[MAX_JOBS];
} * board;

/* A seed is of use only if it replays. */
static void repeat(uint64_t seed) {
    uint64_t digest = sim.digest, *counts = sim.counts, unwanted[EVENT_COUNT] = {0};
    sim.counts = unwanted;
    schedule_run(seed);
    sim.counts = counts;
    if (sim.digest != digest)
        fail("replay", "the same seed ran differently");
}

/* A short run goes on, up to three times as far, while something has not happened yet. */
static bool is_wanted(uint64_t index) {
    bool complete = true;
    for (enum event event = 0; event < EVENT_COUNT; event++)
        complete &= sim.counts[event] > 0;
    return (complete || sim.only ? index : index / 3) < options.count;
}

static void work(struct job *job, uint64_t index) {
    sim.counts = job->counts;
    for (; is_wanted(index) && !board->stop && job->cpu_seconds < (double)options.seconds; index += options.jobs) {
        job->seed = options.first + index;
        schedule_run(job->seed);
        if (!*sim.failure.text && job->seed % REPEAT_EVERY == 0)
            repeat(job->seed);
        job->schedules++;
        job->cpu_seconds = (double)clock() / CLOCKS_PER_SEC;
        job->failure = sim.failure;
        if (*sim.failure.text)
            board->stop = true;
    }
}

static void run_jobs(void) {
    for (uint64_t i = 0; i < options.jobs; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            work(&board->jobs[i], i);
            exit(0);
        }
        board->jobs[i].pid = pid;
        if (pid < 0)
            error_set(&board->jobs[i].failure, "a job could not be started");
    }
    int status = 0;
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        for (struct job *job = board->jobs; status && job < board->jobs + options.jobs; job++)
            if (job->pid == pid)
                error_set(&job->failure, "crash: the job ended with status %d in or after this schedule", status);
        if (status)
            board->stop = true;
    }
}

static bool report(const char *program) {
    struct job all = {0};
    for (const struct job *job = board->jobs; job < board->jobs + options.jobs; job++) {
        if (*job->failure.text) {
            printf("not ok 1 - seed %" PRIu64 ": %s\n# %s --replay %" PRIu64 "%s%s\n", job->seed, job->failure.text,
                   program, job->seed, sim.only ? " --only " : "", str_or(sim.only, ""));
            return false;
        }
        all.schedules += job->schedules;
        all.cpu_seconds += job->cpu_seconds;
        for (enum event event = 0; event < EVENT_COUNT; event++)
            all.counts[event] += job->counts[event];
    }
    printf("ok 1 - %" PRIu64 " schedules keep every invariant (%.1f CPU s)\n", all.schedules, all.cpu_seconds);
    bool complete = true;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        printf("# %12" PRIu64 "  %s\n", all.counts[event], event_texts[event]);
        complete &= all.counts[event] > 0;
    }
    printf("%s 2 - every fault and outcome occurs\n", complete ? "ok" : "not ok");
    return complete;
}

static bool read_number(uint64_t *number) {
    char *end = NULL;
    *number = strtoull(optarg, &end, 10);
    return *optarg >= '0' && *optarg <= '9' && !*end;
}

static bool read_options(int argc, char **argv) {
    static const struct option known[] = {{"first", required_argument, NULL, 0},
                                          {"count", required_argument, NULL, 0},
                                          {"jobs", required_argument, NULL, 0},
                                          {"seconds", required_argument, NULL, 0},
                                          {"replay", required_argument, NULL, 'r'},
                                          {"only", required_argument, NULL, 'o'},
                                          {0}};
    uint64_t *numbers[] = {&options.first, &options.count, &options.jobs, &options.seconds, &options.first};
    for (int index = 0, found; (found = getopt_long(argc, argv, "", known, &index)) != -1;) {
        sim.tracing |= found == 'r';
        if (found == 'o')
            sim.only = optarg;
        else if (found == '?' || !read_number(numbers[index]))
            return false;
    }
    return optind == argc && options.jobs >= 1 && options.jobs <= MAX_JOBS;
}

int main(int argc, char **argv) {
    if (!read_options(argc, argv)) {
        fprintf(stderr, "usage: sim [--first SEED] [--count N] [--jobs 1-256] [--seconds N] [--only CHECK]\n"
                        "       sim --replay SEED [--only CHECK]\n");
        return 2;
    }
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        perror("sim");
        return 2;
    }
    if (!sim.tracing) {
        run_jobs();
        return !report(argv[0]);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    sim.counts = board->jobs[0].counts;
    schedule_run(options.first);
    printf("seed %" PRIu64 ": %s\n", options.first, *sim.failure.text ? sim.failure.text : "ok");
    return *sim.failure.text != '\0';
}
