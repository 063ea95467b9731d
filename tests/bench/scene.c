/* Plays one scene of the queue's benchmark, and times it from the sending of the cause until a watch shows the pods
 * without a gate.
 *
 *     scene NAME FIRST COUNT floor|queue PID...
 *
 * The samples are numbered from FIRST. Before each cause, it waits until the processes are quiet: the API server,
 * and then those of the queue. With `floor`, this program is the queue. It reads from the current folder:
 *     kubeconfig
 *     NAME.json          the pod, in which <n> is the sample's number, or in a burst the pod's
 *     borrower.json      for `reclaim`, the victim
 *     raise.path, raise.json   for `burst`, the object with the limit, and the patch that sets it to <n>
 * Prints {latencies_us, cpu_us, pods, own_writes}. The CPU time is the queue's, from each burst's cause until quiet. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/table.h"
#include "tests/bench/session.h"
#include "tests/bench/template.h"
#include "tests/bench/wire.h"

enum { NAME = 1, FIRST, COUNT, QUEUE, PIDS };
enum { GANG = 8, BURST = 1000, PATIENCE_US = 180000000 };
/* Quiet is less than a tenth of a core for so long. The longer time spans work that is put off for a second. */
enum { PAUSE_MS = 20, REST_MS = 1200, QUIET_SHARE = 10 };

struct pod {
    UT_hash_handle hh;
    bool lifted, released, ended, evicted;
    char path[];
};

struct play {
    struct session session;
    struct pod *pods; /* Those that exist, oldest first. */
    const char *template;
    char **pids;
    long created, seen, released, gone;
    int64_t released_us, cpu_us;
    struct buf latencies;
    struct {
        bool on, evicts;
        long room, writes;
    } floor;
};

static void on_event(void *context, const char *type, const cJSON *object) {
    struct play *play = context;
    char path[256];
    snprintf(path, sizeof path, "/api/v1/namespaces/%s/pods/%s", json_text(object, "metadata.namespace"),
             json_text(object, "metadata.name"));
    bool gated = json_count(json_list(object, "spec.schedulingGates")), deleted = str_eq(type, "DELETED");
    struct pod *pod;
    HASH_FIND_STR(play->pods, path, pod);
    if (!pod) {
        HASH_ADD_NEW(play->pods, path, path, pod);
        if (!pod || !gated)
            wire_die("%s %s", path, pod ? "was created without a gate" : "does not fit in memory");
        play->seen++;
    }
    if (!gated && !pod->released) {
        pod->released = true;
        play->released++;
        play->released_us = now_us();
    }
    if (!pod->ended && (deleted || str_eq(json_text(object, "status.phase"), "Succeeded"))) {
        pod->ended = true;
        play->floor.room++;
    }
    if (deleted) {
        HASH_DEL(play->pods, pod);
        free(pod);
        play->gone++;
    }
}

/* The floor lifts the oldest gate while it has room, which a pod's end gives back. */
static void act_as_floor(struct play *play) {
    struct session *session = &play->session;
    long sent = session->sent;
    for (struct pod *pod = play->pods; pod && session->unanswered < SESSION_MOST_REQUESTS; pod = pod->hh.next) {
        if (pod->lifted)
            continue;
        if (play->floor.room) {
            pod->lifted = true;
            play->floor.room--;
            session_send(session, "PATCH", "{\"spec\":{\"schedulingGates\":null}}", "%s", pod->path);
        } else if (play->floor.evicts && !play->pods->evicted) {
            char eviction[256];
            snprintf(eviction, sizeof eviction,
                     "{\"apiVersion\":\"policy/v1\",\"kind\":\"Eviction\",\"metadata\":{\"name\":\"%s\"}}",
                     strrchr(play->pods->path, '/') + 1);
            play->pods->evicted = true;
            session_send(session, "POST", eviction, "%s/eviction", play->pods->path);
        }
    }
    play->floor.writes += session->sent - sent;
}

/* Until the count has reached `want`, and every request is answered. */
static void await(struct play *play, const long *count, long want, const char *what) {
    for (int64_t deadline_us = now_us() + PATIENCE_US; *count < want || play->session.unanswered; session_step()) {
        if (now_us() > deadline_us)
            wire_die("only %ld of %ld pods were %s", *count, want, what);
        if (play->floor.on)
            act_as_floor(play);
    }
}

static void await_answers(struct play *play) {
    await(play, &play->seen, play->created, "seen");
}

static void wake(uv_timer_t *timer) {
    (void)timer;
}

static int64_t cpu_us(char **pids) {
    int64_t sum = 0;
    for (; *pids; pids++)
        sum += wire_cpu_us(wire_number(*pids));
    return sum;
}

static void await_quiet(struct play *play, int64_t window_ms) {
    await_answers(play);
    for (int64_t deadline_us = now_us() + PATIENCE_US; now_us() < deadline_us;) {
        int64_t before_us = cpu_us(play->pids);
        uv_sleep((unsigned)window_ms);
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
        if (cpu_us(play->pids) - before_us < window_ms * 1000 / QUIET_SHARE)
            return;
    }
    wire_die("the cluster does not come to rest");
}

static void create(struct play *play, const char *template, long number) {
    struct buf body = {0};
    struct arena arena = {0};
    struct error err;
    template_expand(&body, template, number);
    const char *namespace = json_text(json_parse(&arena, buf_text(&body), body.length, &err), "metadata.namespace");
    if (!namespace)
        wire_die("the pod is not JSON with a namespace");
    session_send(&play->session, "POST", buf_text(&body), "/api/v1/namespaces/%s/pods", namespace);
    play->created++;
    arena_free(&arena);
    buf_free(&body);
}

static void set_phase(struct play *play, const struct pod *pod, const char *phase) {
    char patch[64];
    snprintf(patch, sizeof patch, "{\"status\":{\"phase\":\"%s\"}}", phase);
    session_send(&play->session, "PATCH", patch, "%s/status", pod->path);
}

/* Does for the oldest pod what the scheduler and a kubelet would. */
static void run_oldest(struct play *play) {
    char binding[256];
    snprintf(binding, sizeof binding, "{\"metadata\":{\"name\":\"%s\"},\"target\":{\"name\":\"bench-0\"}}",
             strrchr(play->pods->path, '/') + 1);
    session_send(&play->session, "POST", binding, "%s/binding", play->pods->path);
    await_answers(play);
    set_phase(play, play->pods, "Running");
}

static void start_one(struct play *play, const char *template, long number) {
    create(play, template, number);
    await(play, &play->released, play->created, "released");
    run_oldest(play);
}

static void delete_oldest(struct play *play) {
    session_send(&play->session, "DELETE", NULL, "%s", play->pods->path);
    await(play, &play->gone, play->gone + 1, "deleted");
}

/* Returns the time at which the cause is to be sent. */
static int64_t begin(struct play *play, int64_t quiet_ms, long waiting) {
    await_quiet(play, quiet_ms);
    if (play->created - play->released != waiting)
        wire_die("%ld pods wait before the cause, not %ld", play->created - play->released, waiting);
    return now_us();
}

static void finish(struct play *play, int64_t began_us) {
    await(play, &play->released, play->created, "released");
    buf_printf(&play->latencies, "%s%" PRId64, play->latencies.length ? "," : "", play->released_us - began_us);
}

static void play_fits(struct play *play, long number) {
    int64_t began_us = begin(play, PAUSE_MS, 0);
    create(play, play->template, number);
    finish(play, began_us);
    delete_oldest(play);
}

static int64_t begin_behind_running_pod(struct play *play, long number) {
    if (!play->pods)
        start_one(play, play->template, number);
    create(play, play->template, number);
    return begin(play, PAUSE_MS, 1);
}

static void play_deleted(struct play *play, long number) {
    int64_t began_us = begin_behind_running_pod(play, number);
    delete_oldest(play);
    finish(play, began_us);
    run_oldest(play);
}

static void play_succeeded(struct play *play, long number) {
    int64_t began_us = begin_behind_running_pod(play, number);
    set_phase(play, play->pods, "Succeeded");
    finish(play, began_us);
    delete_oldest(play);
    run_oldest(play);
}

/* The members succeed before they are deleted, or a queue would keep their places for replacements. */
static void play_gang(struct play *play, long number) {
    int64_t began_us = begin(play, PAUSE_MS, 0);
    for (int i = 0; i < GANG; i++)
        create(play, play->template, number);
    finish(play, began_us);
    for (const struct pod *pod = play->pods; pod; pod = pod->hh.next)
        set_phase(play, pod, "Succeeded");
    await_answers(play);
    while (play->pods)
        delete_oldest(play);
}

static void play_reclaim(struct play *play, long number) {
    char *borrower = wire_file("borrower.json");
    play->floor.evicts = true;
    start_one(play, borrower, number);
    free(borrower);
    int64_t began_us = begin(play, PAUSE_MS, 0);
    create(play, play->template, number);
    finish(play, began_us);
    await(play, &play->gone, play->created - 1, "evicted");
    delete_oldest(play);
}

/* The pods of earlier bursts stay, so each burst raises the limit further. */
static void play_burst(struct play *play, long number) {
    for (long i = 0; i < BURST; i++)
        create(play, play->template, number * BURST + i);
    char *path = wire_file("raise.path"), *template = wire_file("raise.json"), **queue = play->pids + 1;
    struct buf patch = {0};
    template_expand(&patch, template, (number + 1) * BURST);
    int64_t began_us = begin(play, REST_MS, BURST);
    play->cpu_us -= cpu_us(queue);
    session_send(&play->session, "PATCH", buf_text(&patch), "%s", path);
    await_answers(play);
    play->floor.room = BURST;
    finish(play, began_us);
    await_quiet(play, REST_MS);
    play->cpu_us += cpu_us(queue);
    buf_free(&patch);
    free(template);
    free(path);
}

static const struct scene {
    const char *name;
    void (*play)(struct play *play, long number);
    long room;
} SCENES[] = {
    {"fits", play_fits, 1},    {"deleted", play_deleted, 1}, {"succeeded", play_succeeded, 1},
    {"gang", play_gang, GANG}, {"reclaim", play_reclaim, 1}, {"burst", play_burst, 0},
};

int main(int argc, char **argv) {
    const struct scene *scene = NULL;
    for (size_t i = 0; argc > PIDS && i < ARRAY_LEN(SCENES); i++)
        if (str_eq(argv[NAME], SCENES[i].name))
            scene = &SCENES[i];
    if (!scene)
        wire_die("usage: scene NAME FIRST COUNT floor|queue PID...");
    static struct play play = {.session = {.on_event = on_event, .context = &play}};
    static uv_timer_t alarm; /* So that `await` sees its deadline pass. */
    char text[256];
    snprintf(text, sizeof text, "%s.json", scene->name);
    play.template = wire_file(text);
    play.pids = argv + PIDS;
    play.floor.on = str_eq(argv[QUEUE], "floor");
    play.floor.room = scene->room;
    uv_timer_init(uv_default_loop(), &alarm);
    uv_timer_start(&alarm, wake, 1000, 1000);
    session_open(&play.session, "kubeconfig", "/api/v1/pods");
    long first = wire_number(argv[FIRST]), count = wire_number(argv[COUNT]);
    for (long number = first; number < first + count; number++)
        scene->play(&play, number);
    await_answers(&play);
    while (scene->room && play.pods)
        delete_oldest(&play);
    printf("{\"latencies_us\":[%s],\"cpu_us\":%" PRId64 ",\"pods\":%ld,\"own_writes\":%ld}\n",
           buf_text(&play.latencies), play.cpu_us, play.created, play.session.sent - play.floor.writes);
    return 0;
}
