/* sim.h: real replicas (sync/replica.h) on a model API server, under a schedule that is drawn from one seed.
 *   store.c     every version of every object, and its JSON
 *   network.c   calls on their way, and watches
 *   server.c    what the API server does with a call
 *   requests.c  writes that pass through admission
 *   actions.c   what users, KubeVirt, administrators and accidents do
 *   jobs.c      what tenants that wait do, and Kubernetes for them
 *   borrowers.c trees that lend, and what becomes of a pod that is evicted
 *   use.c       use, counted from nothing, with none of the product's code
 *   firm.c      likewise the formulas of guarantees
 *   scene.c     and the jobs that wait
 *   checks.c    the invariants of the ledger
 *   releases.c  those of the queue that each write must keep
 *   evictions.c those that each eviction must keep
 *   drain.c     those that show once the faults are over, as running work ends
 *   schedule.c  the replicas' processes, and one schedule from start to recovery
 * Ownership: all of a schedule but the replicas lives in sim.arena. Errors: `fail` ends the schedule after the turn. */
#pragma once

#include "base/json.h"
#include "base/table.h"
#include "sync/replica.h"
#include "tests/sim/events.h"

#define GPU "nvidia.com/gpu"
#define DEVICE_CLASS "gpu.nvidia.com"
#define TEMPLATE "gpus"
#define OWN_NAMESPACE "bursar-system"
#define KIND_LEDGER KIND_COUNT

enum { MAX_PROCESSES = 3, NODES = 2, NODE_UNITS = 4, MANY_UNITS = 64, NO_LIMIT = -1, ROOM_FOR_HOLDS = 1024 };
enum { WEBHOOK_TIMEOUT_MS = 10 * SECOND_MS, REQUEST_TIMEOUT_MS = 34 * SECOND_MS };

/* ORG and LAB are only budgets, and the rest are namespaces too. SPARE is kept free for the last reviews. A
 * parent comes before its children. */
enum team { NOBODY, ORG, LAB, VISION, SPEECH, ROBOTS, SPARE, TEAMS };
extern const char *const team_names[TEAMS];

/* The class of pods and claims, the class of ResourceClaims, and their weighted sum. */
enum key { KEY_H100, KEY_L4, KEY_SUM, KEYS };
extern const char *const key_names[KEYS];

/* One name of one kind. */
struct slot {
    enum kind kind;
    enum team team; /* Its namespace; for a namespace or a budget, itself. */
    const char *name;
    struct object *latest;
    struct pace {
        int64_t since_ms;
        int writes;
    } paces[MAX_PROCESSES];
    struct slot *next;
};

/* GPUs of both classes. The weighted sum follows from them. */
struct price {
    int of[KEY_SUM];
};

/* What a release records, in its hold and then in its pod's annotation. */
struct recorded {
    const char *claims; /* The hashes of those that the pod pays for; NULL for none. */
    int claim_units, gang;
    struct price room;
};

/* Gangs are numbered from 1, and have the same shape in every namespace. Each has a person, of the same number. */
enum { GANGS = 2, PEOPLE = GANGS };
extern const char *const user_names[PEOPLE + 1];
struct shape {
    int size, units;
    bool templated;
    enum choice preemptible;
    enum start { START_TOGETHER, START_IN_TURNS, START_IN_ORDER } start;
};

struct gang_history {
    int64_t first_hold_ms;
    int evicted_up_to; /* The last uid at the time of a member's eviction. */
    bool succeeded, gave_up;
    bool unmarked; /* A member's claim did not wait, and so is no part of the room. */
};

enum { VM_CLAIMS = 2, VM_LAUNCHERS = 2 };

/* One version. Objects are numbered by their uid, and nodes from 1. */
struct object {
    struct slot *slot;
    struct object *previous, *next_of_kind;
    int64_t rv, changed_at, generation, created_ms;
    int uid, user;
    bool deleted, finalizer, deleting;
    int units; /* GPUs; a class's weight. */
    int node, pin;
    bool gated, finished, migrating; /* A pod's. */
    bool charged, placed;            /* A claim's: it is not Pending; nor is it Lost. */
    bool referring;                  /* A VMI with claims, or its launcher. */
    int vmi;                         /* That owns a pod, or has a claim. */
    bool unschedulable;
    int64_t placed_ms;       /* Unix ms: when a pod got its node. */
    enum choice preemptible; /* A pod's label, or a budget's default. */
    int padding;             /* Of a filler: how many node selectors lengthen its hold. */
    struct {
        bool gated, failed;
        int gang, priority;
        bool templated, names_claim; /* It has a claim from TEMPLATE; and its status says which. */
        const char *annotation;
        struct recorded record;
    } job; /* A pod's. Here `gated` is our gate, and above another's. */
    struct {
        int grace_s;
        bool shielded, marked; /* By a disruption budget; with the condition DisruptionTarget. */
        int64_t deleted_ms;    /* Unix ms: its deletionTimestamp. */
        int64_t stops_ms;
    } end; /* A pod's. */
    struct {
        const struct slot *pod;
        int owner, reserved_for;
        bool marked;
    } made; /* Of a ResourceClaim from the template. It is allocated once it is reserved. */
    struct {
        const struct object *claims[VM_CLAIMS];
        struct slot *launchers[VM_LAUNCHERS];
        int listed[VM_LAUNCHERS];
    } vm;
    enum team parent;
    int limits[KEYS], personal_limits[KEYS], guaranteed;
    enum when_full when_full;
    const char *status, *data, *json;
    struct page *page; /* A ledger's data. */
};

/* A hold, from when a replica first sends it. */
struct promise {
    UT_hash_handle hh;
    const char *id, *line;
    struct slot *slot; /* NULL for a filler. */
    enum team team;
    int uid, user, units, node, vmi;
    bool releases;
    enum choice preemptible;
    struct recorded record;
    int64_t base, committed_at;
    struct process *process;
    struct request *request; /* NULL for a bind or a release. */
    bool stored;
};

struct page {
    int uid;
    int64_t generation, floors[KIND_COUNT];
    struct promise **holds;
    size_t count;
};

struct process {
    struct api api;
    char name[4];
    struct replica *replica; /* NULL while it is down. */
    bool leader, woken, dying;
    int64_t started_ms;
    int64_t wake_ms, asleep_until_ms; /* It is paused, or down, until then. */
    int64_t stalled_until_ms[KIND_COUNT + 1], positions[KIND_COUNT];
    int losses;
};

/* The cluster as of one position for each kind. */
struct view {
    int64_t at[KIND_COUNT], unix_ms;
    bool lab_stays; /* Without its budget, the lab is still under the org. */
    int user;       /* Unless it is 0, the view has only this person's objects and holds, and the personal limits. */
};

struct call {
    struct process *process;
    struct api_request request;
    enum { CALL_SENT, CALL_ADMITTING, CALL_ANSWERED, CALL_STREAMING, CALL_LOST, CALL_OVER } stage;
    bool orphan; /* No one waits for it any more, but it may still be applied. */
    int64_t due_ms, timeout_at_ms;
    struct call *next;

    enum kind kind;
    enum team team;
    const char *name, *query; /* NULL for none. */
    bool served, of_status, evicts;
    const cJSON *body;
    int64_t precondition;
    struct api_response response;

    int64_t position, ends_at_ms; /* A watch's. */
    struct page *page;            /* A ledger write's, with what its sender knew. */
    struct view view;
    struct promise *bind; /* The bind or the release that it carries out. */
};

/* A create, or an update of `base`. A filler asks for a device that no budget limits, and is never stored. */
struct request {
    struct object object;
    struct object *base;
    const char *name;
    enum kind kind;
    enum team team;
    enum { REQUEST_SENT, REQUEST_IN_REVIEW, REQUEST_ADMITTED, REQUEST_OVER } stage;
    int64_t started_ms, asked_ms, due_ms;
    int number; /* Of its review, among all. */
    bool dry_run, must_pass, must_fail, in_etcd, commits_late;
    bool mutating; /* It is at the mutating webhook, which comes first. */
    struct process *process;
    struct review review;
    struct promise *promise;
    struct call *call; /* Of the binder that asked for it. */
    struct request *next;
};

extern struct sim {
    struct arena arena;
    struct buf text; /* Scratch. */
    uint64_t random, digest;
    struct instant now;
    struct settings settings;

    bool faulty, enabled[EVENT_COUNT];
    int64_t calm_at_ms; /* When the last fault so far is over. */
    int64_t climax_ms;  /* When a long fault ends, or a lost ledger opens. */
    bool has_leader, has_claims, has_vms, has_people, lacks_kubevirt, contest;
    const char *dra_version;

    bool has_queue;
    int template_units;
    struct shape shapes[GANGS + 1];
    struct gang_history gangs[TEAMS][GANGS + 1];
    unsigned may_go_next; /* A set of TURN_OF; 0 if the order is not being checked. */

    bool lends, few_units, when_full_changed;
    enum key guaranteed_key;
    int64_t last_eviction_ms;
    int calm_evictions; /* Since the faults were over. */
    struct trial {
        int uid; /* Of the one job that has arrived while all was at rest; 0 for none. */
        int64_t since;
        bool evicted, started;
        bool disturbed; /* By a disruption budget, or by a pod whose judge has yet to see the job. */
    } trial;

    struct process processes[MAX_PROCESSES];
    int process_count;
    struct call *calls, **calls_end;
    struct request *requests;
    struct promise *promises;

    struct slot *slots[KIND_COUNT + 1], *ledger;
    struct object *first[KIND_COUNT + 1], *last[KIND_COUNT + 1];
    int64_t revision, compacted, backup, etcd_paused_until_ms;
    int uids, reviews;

    int64_t in_force[KIND_COUNT];
    int config_changes;
    bool use_changed, restored, unnoticed, claims_followed;

    bool tracing;
    const char *only; /* The one check that may fail; NULL for all. */
    uint64_t *counts;
    struct error failure;
} sim;

/* schedule.c */
void schedule_run(uint64_t seed);
void schedule_pass(int64_t ms);
void schedule_restart(void); /* Of every replica. Returns once they are ready. */
void fail(const char *check, const char *format, ...) PRINTF_LIKE(2);
void trace_line(const char *format, ...) PRINTF_LIKE(1);
#define TRACE(...) (sim.tracing ? trace_line(__VA_ARGS__) : (void)0)
void note(enum event event);
bool strikes(enum event fault, int one_in); /* Notes it if so. */
int64_t fault_ends_in(int64_t ms);          /* Returns when that is. */
int64_t draw_delay(void);                   /* From a millisecond to a minute. */

static inline int draw(int low, int high) {
    return (int)random_between(&sim.random, low, high);
}

static inline bool one_in(int count) {
    return draw(1, count) == 1;
}

#define TURN_OF(team, user) (1U << ((user)*TEAMS + (team)))

/* First with everyone's use, and then with each person's. It changes the view. */
#define EACH_USER(view) for ((view).user = 0; (view).user <= PEOPLE * sim.has_people; (view).user++)

static inline bool sim_keeps_room(void) {
    return sim.settings.queue_starve_after_ms < MINUTE_MS;
}

static inline int node_units(void) {
    return sim.lends && !sim.few_units ? MANY_UNITS : NODE_UNITS;
}

static inline struct engine *engine_of(const struct process *process) {
    return replica_engine(process->replica);
}

/* store.c */
const char *resource_of(enum kind kind);
enum team team_named(const char *name);
int number_of(const char *name); /* 7 for "u7" and "n7"; 0 for NULL. */
struct slot *slot_find(enum kind kind, enum team team, const char *name);
struct slot *slot_get(enum kind kind, enum team team, const char *name);
struct object *object_at(const struct slot *slot, int64_t rv); /* NULL if there was none, or slot is NULL. */
struct object *object_now(const struct slot *slot);
struct object object_new(struct slot *slot);
struct object *store_put(struct object object);
struct object *store_change(struct object object); /* Of its spec: a new generation. */
void store_delete(const struct object *object);
void store_restore(int64_t rv);
const char *object_json(struct object *object);
const char *request_json(const struct request *request);

/* network.c */
void network_attach(struct process *process);
void network_run(void);
int64_t network_due(void);
void network_announce(enum kind kind);
void network_cut(struct call *call);
void call_answer(struct call *call, int status, const char *body);

/* server.c */
void server_route(struct call *call);
void server_apply(struct call *call);

/* requests.c */
struct request *request_start(struct object object, struct object *base);
struct request *request_filler(enum team team, int padding);
bool request_can_commit(const struct request *request);
void requests_run(void);
int64_t requests_due(void);

/* actions.c */
void actions_furnish(void);
void actions_act(void);
void actions_stop_vm(enum team team);
struct object *draw_object(enum kind kind); /* NULL if there is none. */

/* jobs.c */
void jobs_furnish(void);
void jobs_act(enum team team);
struct object jobs_member(struct slot *slot, int gang);
struct slot *jobs_claim_of(const struct object *pod); /* NULL if none was ever made. */
void jobs_advance(struct object *pod);                /* By one step on its way to a node. */
void jobs_collect_claims(void);                       /* Those of pods that have ended. */

/* borrowers.c */
enum choice borrowers_draw_label(void);
void borrowers_draw_pod(struct object *pod);
void borrowers_draw_budget(struct object *budget);
void borrowers_relabel(struct object *old); /* Accepts NULL. */
void borrowers_relabel_in_the_past(struct object *old);
void borrowers_serve(struct call *call, const struct object *pod); /* An eviction or a deletion. */
void borrowers_run(void);
int64_t borrowers_due(void);

/* use.c */
struct use {
    int of[TEAMS][KEYS], lent[TEAMS][KEYS]; /* The second is the preemptible part. */
    int claimed[NODES + 1];
    struct gang_use {
        bool started, firm;
        int room[KEYS], members[KEYS];
    } gangs[TEAMS][GANGS + 1];
};
struct view view_now(void);
struct view view_of(const struct process *process);
const struct object *budget_in(const struct view *view, enum team team); /* NULL for none. */
int limit_in(const struct view *view, enum team team, enum key key);
enum team parent_in(const struct view *view, enum team team);
int price_in(const struct view *view, struct price price, enum key key);
int unfilled_room(const struct use *use, enum team team, enum key key);
int units_of(const struct object *object); /* What it is charged by itself. Accepts NULL. */
bool is_running(const struct object *pod); /* Or free to. Accepts NULL. */
bool is_paid_for(const struct object *claim, const struct recorded *record);
/* As a replica with these caches and holds must count it. */
struct use use_seen(const struct view *view, struct promise *const *holds, size_t count);
/* What is stored, with every yes that can still commit and these binds, under the config of the view. */
struct use use_promised(const struct view *config, struct promise *const *binds, size_t count);

/* firm.c */
#define EACH_UP(at, view, from) for (enum team(at) = (from); (at) != NOBODY; (at) = parent_in(view, at))
bool is_under(const struct view *view, enum team team, enum team ancestor);
bool waits_in(const struct view *view, enum team team);
bool is_preemptible_in(const struct view *view, enum team team, enum choice label);
/* Each is the larger of a tenant's guarantee and of what is inside it: its own use, and its children's results. The
 * first counts no use, the second firm use, and the third all use but only guarantees of tenants that do not wait. */
enum formula { FORMULA_GUARANTEED, FORMULA_FIRM, FORMULA_UNLENT };
int formula_of(const struct view *view, const struct use *use, enum team team, enum key key, enum formula formula);
int formula_inside(const struct view *view, const struct use *use, enum team team, enum key key, enum formula formula);
struct use use_with(const struct view *view, struct use use, enum team team, struct price price, bool preemptible);
void check_guarantees_held(const struct view *view, const struct use *before, const struct use *after,
                           const struct use *use);
void check_guarantees(const struct view *view, const struct use *use); /* While the config stands. */

/* scene.c */
enum { MOST_JOBS = 128 };
struct scene {
    struct view view;
    struct use use;
    struct waiter {
        const struct object *pod; /* Of a gang, any one. */
        enum team team;
        struct price price;
        bool exact; /* Otherwise its members differ, and the price is that of so many of the dearest. */
        bool preemptible, makes_gang_firm, over_personal_limit;
    } jobs[MOST_JOBS], *end;
    bool exact;
};
#define EACH_JOB(job, scene) for (const struct waiter *(job) = (scene)->jobs; (job) != (scene)->end; (job)++)
void scene_look(struct scene *scene, struct view view, struct promise *const *holds, size_t count);
bool job_exceeds(const struct scene *scene, const struct waiter *job, enum team at, enum key key, int spared);
enum team job_stopped_at(const struct scene *scene, const struct waiter *job); /* The nearest; NOBODY for none. */
bool job_is_too_large(const struct scene *scene, const struct waiter *job);

/* checks.c */
struct page *page_read(const char *data, struct process *sender); /* NULL if it has no seal. */
bool is_sealed(const struct object *ledger);
void check_ledger_sent(struct call *call);
void check_ledger_stored(const struct call *call, const struct object *old, const struct object *new);
void check_pace(const struct call *call);
void check_status_sent(struct call *call);
void check_claim_stored(const struct call *call, const struct object *old, const struct object *new);
void check_answer(const struct request *request);
void check_use(void);
void check_process(struct process *process);
struct view tree_of(const struct process *process); /* Its view, with where it has the lab. */
size_t holds_of(const struct process *process, struct promise **holds);

/* releases.c */
bool record_read_fact(struct recorded *record, const char *fact); /* False if it is none of a record's. */
struct recorded record_read(const char *annotation);              /* Accepts NULL. */
void check_release_proposed(const struct promise *hold);
void check_patch_sent(struct call *call);
void check_patch_stored(const struct call *call, const struct object *old, const struct object *new);
void check_tenants_write(const struct object *old, const struct object *new);

/* evictions.c */
void check_eviction_sent(struct call *call);
void check_eviction_stored(const struct call *call, const struct object *pod);
bool job_is_promised_room(const struct scene *scene, const struct waiter *job);

/* drain.c */
void drain(void);
