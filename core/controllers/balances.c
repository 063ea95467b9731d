/* After a change, a round goes over the namespaces. It works a balance out at once if use near it has changed, and
 * otherwise at a pace that their number sets. One that differs from what is stored joins a lane, to be written. */
#include "controllers/balances.h"

#include "base/log.h"
#include "base/text.h"
#include "cluster/client.h"
#include "codec/balance.h"
#include "explain/balance.h"

enum { EFFORT_PER_TURN = 1024, EFFORT_OF_A_LOOK = 64, MS_PER_LOOK = 2 };
enum { WRITE_GAP_MS = 100, REFRESH_GAP_MS = SECOND_MS, REFRESHES_PER_CHANGE = 500, MAX_DOUBLINGS = 8 };
enum { MAX_PROMPT = 100, REFRESHES_PER_IDLE = 4, NOTED_ABOVE = 500, STILL_NOTED_ABOVE = 400 };

/* The prompt lanes are written in this order, and the others in turn. An idle namespace neither uses nor waits. */
enum lane { NO_LANE, PROMPT_FOR_OWN_USE, PROMPT_BUSY, PROMPT_IDLE, IN_TURN_BUSY, IN_TURN_IDLE, LANES };

/* One namespace. Times are instant.ms. */
struct balance {
    UT_hash_handle hh;
    struct balance *prev, *next;
    enum lane lane;
    bool terminating;
    rv_t rv; /* 0 while none is stored. */
    uint32_t listing;
    struct balance_digests stored;
    uint64_t wanted, sent;      /* Whole digests. */
    uint64_t known_exact;       /* An exact digest that has had its chance of a prompt lane. */
    uint64_t near_use;          /* A digest, as of the last round. */
    uint64_t changes;           /* As of its last look. */
    int64_t paced_ms, again_ms; /* Its next look: after a change, and in any case. */
    int64_t sent_ms;
    int tries; /* Writes whose effect has not been seen. */
    char name[];
};

struct balances {
    struct cluster *cluster;
    struct explainer *explainer;
    struct balance *all, *lanes[LANES];
    int lengths[LANES];
    struct balance *cursor; /* NULL between rounds. */
    struct index shared;    /* Names: the widely shared tenants, as of the round's start. */
    uint64_t records;       /* How many GPUUsages have come. */
    uint64_t changes;       /* As of the round's start. */
    int64_t round_ms, rest_until_ms, write_ms, refresh_ms, log_ms;
    int refreshes; /* That the last change still allows. */
    unsigned refreshed;
    bool writing, last_was_refresh;
};

struct balances *balances_new(struct cluster *cluster, struct explainer *explainer) {
    struct balances *balances = calloc(1, sizeof *balances);
    if (balances)
        *balances = (struct balances){cluster, .explainer = explainer};
    return balances;
}

void balances_free(struct balances *balances) {
    if (!balances)
        return;
    HASH_FREE_ALL(balances->all, free);
    index_free(&balances->shared);
    free(balances);
}

static void set_lane(struct balances *balances, struct balance *balance, enum lane lane) {
    if (balance->lane == lane)
        return;
    if (balance->lane) {
        DL_DELETE(balances->lanes[balance->lane], balance);
        balances->lengths[balance->lane]--;
    }
    balance->lane = lane;
    if (lane) {
        DL_APPEND(balances->lanes[lane], balance);
        balances->lengths[lane]++;
    }
}

static void look_again(struct balances *balances, struct balance *balance, int64_t at_ms) {
    balance->again_ms = at_ms;
    balances->round_ms = min64(balances->round_ms, at_ms);
}

/* `put` is NULL for one that is gone. */
static void set_stored(struct balances *balances, struct balance *balance, const struct arrival *put) {
    cluster_add_count(balances->cluster, KIND_BALANCE, (put && put->meta.rv) - (balance->rv != 0));
    balance->rv = put ? put->meta.rv : 0;
    balance->listing = put ? put->listing : 0;
    balance->stored = put ? balance_digests(json_get(put->object, "status")) : (struct balance_digests){0};
    balance->known_exact = balance->stored.exact;
    if (put && balance->stored.whole == balance->sent)
        balance->tries = 0;
    if (put && balance->stored.whole == balance->wanted) /* So a write costs no round. */
        set_lane(balances, balance, NO_LANE);
    else
        look_again(balances, balance, 0);
}

bool balances_take(struct balances *balances, const struct arrival *arrival) {
    bool of_balance = arrival->kind == KIND_BALANCE;
    balances->records += arrival->kind == KIND_USAGE;
    if (!cluster_may_lag(balances->cluster) || (!of_balance && arrival->kind != KIND_NAMESPACE))
        return true;
    if (arrival->event == EVENT_SWEEP) {
        for (struct balance *balance = of_balance ? balances->all : NULL; balance; balance = balance->hh.next)
            if (balance->rv && balance->listing != arrival->listing)
                set_stored(balances, balance, NULL);
        return true;
    }
    if (of_balance && !str_eq(arrival->meta.name, BALANCE_NAME))
        return true;
    const char *name = of_balance ? arrival->meta.namespace : arrival->meta.name;
    struct balance *balance = NULL;
    HASH_FIND_STR(balances->all, name, balance);
    if (!balance && arrival->event == EVENT_PUT)
        HASH_ADD_NEW(balances->all, name, name, balance);
    if (!balance)
        return arrival->event != EVENT_PUT;
    if (of_balance) {
        set_stored(balances, balance, arrival->event == EVENT_PUT ? arrival : NULL);
    } else {
        balance->terminating = json_text(arrival->object, "metadata.deletionTimestamp") != NULL;
        look_again(balances, balance, balance->again_ms == NEVER ? NEVER : 0);
    }
    return true;
}

/* NULL unless it can have a balance. */
static struct tenant *tenant_for(const struct balances *balances, const struct balance *balance) {
    struct tenant *tenant = tenants_find(balances->cluster, balance->name);
    return tenant && tenant->namespace && !balance->terminating ? tenant : NULL;
}

/* Appends the status. False when out of memory. */
static bool work_out(struct balances *balances, const struct balance *balance, struct tenant *tenant,
                     struct positions *positions, struct buf *status, struct balance_digests *digests) {
    struct arena arena = {0};
    /* With one threshold, a namespace that comes and goes could rewrite them all each time. */
    bool noted = HASH_COUNT(balances->all) > (balance->stored.noted ? STILL_NOTED_ABOVE : NOTED_ABOVE);
    balance_put_status(balances->explainer, tenant, positions, noted, status);
    const cJSON *tree = status->failed ? NULL : json_parse(&arena, buf_text(status), status->length, NULL);
    if (tree)
        *digests = balance_digests(tree);
    arena_free(&arena);
    return tree != NULL;
}

/* A change that reaches more balances than a prompt lane holds leaves the rest to their turn (B2, B3). */
static enum lane lane_for(const struct balances *balances, const struct balance *balance, struct balance_digests wanted,
                          bool idle) {
    enum lane prompt = idle ? PROMPT_IDLE : PROMPT_BUSY;
    if (wanted.whole == balance->stored.whole)
        return NO_LANE;
    if (balance->rv && wanted.own != balance->stored.own)
        return PROMPT_FOR_OWN_USE;
    bool has_place = !balance->stored.noted || balance->lane == prompt ||
                     (wanted.exact != balance->known_exact && balances->lengths[prompt] < MAX_PROMPT);
    return wanted.exact != balance->stored.exact && has_place ? prompt : idle ? IN_TURN_IDLE : IN_TURN_BUSY;
}

static void look(struct balances *balances, struct balance *balance, struct tenant *tenant, struct positions *positions,
                 int64_t now_ms) {
    struct buf status = {0};
    struct balance_digests wanted = {0};
    bool known = work_out(balances, balance, tenant, positions, &status, &wanted);
    buf_free(&status);
    balance->changes = balances->changes;
    balance->paced_ms = now_ms + (int64_t)HASH_COUNT(balances->all) * MS_PER_LOOK;
    balance->again_ms = known ? NEVER : now_ms;
    if (!known)
        return;
    if (wanted.whole != balance->wanted)
        balances->refreshes = REFRESHES_PER_CHANGE;
    balance->wanted = wanted.whole;
    enum lane lane = lane_for(balances, balance, wanted, !tenant->branch.own.count);
    balance->known_exact = wanted.exact;
    if (lane >= IN_TURN_BUSY && balance->sent_ms && now_ms < balance->sent_ms + MINUTE_MS) {
        balance->again_ms = balance->sent_ms + MINUTE_MS;
        lane = NO_LANE;
    }
    set_lane(balances, balance, lane);
}

static uint64_t digest_of_use(const struct tally *use) {
    return use->count ? text_digest((const char *)use->items, use->count * sizeof *use->items) : 0;
}

static void note_use(const struct balances *balances, struct balance *balance, struct tenant *tenant) {
    uint64_t near = digest_of_use(&tenant->branch.own) + digest_of_use(&tenant->branch.used);
    TREE_EACH_UP (at, tenant->branch.parent) {
        if (index_find(&balances->shared, NULL, at->name))
            break;
        near += digest_of_use(&at->used);
    }
    if (near != balance->near_use)
        balance->again_ms = 0;
    balance->near_use = near;
}

static int64_t next_look_ms(const struct balances *balances, const struct balance *balance) {
    int64_t due_ms = min64(balance->again_ms, balance->changes == balances->changes ? NEVER : balance->paced_ms);
    return max64(due_ms, balance->sent_ms ? balance->sent_ms + ((int64_t)SECOND_MS << balance->tries) : 0);
}

/* Returns the effort. */
static int visit(struct balances *balances, struct balance *balance, struct positions *positions, int64_t now_ms) {
    struct tenant *tenant = tenant_for(balances, balance);
    if (!tenant) {
        set_lane(balances, balance, NO_LANE);
        balance->again_ms = 0; /* For a namespace of that name which may come. */
        const struct tenant *named = tenants_find(balances->cluster, balance->name);
        if (!balance->rv && !(named && named->namespace)) {
            HASH_DEL(balances->all, balance);
            free(balance);
        }
        return 1;
    }
    note_use(balances, balance, tenant);
    bool due = next_look_ms(balances, balance) <= now_ms;
    if (due)
        look(balances, balance, tenant, positions, now_ms);
    balances->round_ms = min64(balances->round_ms, next_look_ms(balances, balance));
    return due ? EFFORT_OF_A_LOOK : 1;
}

/* Room is kept, and hours are spent, by the passing of time, so each minute counts as a change. */
static uint64_t count_changes(struct balances *balances, struct instant now) {
    return cluster_revision(balances->cluster) + cluster_status_updates(balances->cluster)->marks + balances->records +
           (uint64_t)(now.unix_ms / MINUTE_MS);
}

/* A tenant that there is no memory for only brings more looks. */
static void begin_round(struct balances *balances, struct instant now) {
    balances->changes = count_changes(balances, now);
    balances->cursor = balances->all;
    balances->round_ms = NEVER;
    balances->rest_until_ms = now.ms + SECOND_MS;
    index_free(&balances->shared);
    for (struct tenant *tenant = cluster_tenants(balances->cluster); tenant; tenant = tenant->hh.next)
        if (balance_is_widely_shared(&tenant->branch))
            index_get(&balances->shared, NULL, tenant->name, sizeof(struct index_key));
}

static int64_t go_round(struct balances *balances, struct positions *positions, struct instant now) {
    if (count_changes(balances, now) != balances->changes)
        balances->round_ms = 0;
    if (!balances->cursor && now.ms >= max64(balances->round_ms, balances->rest_until_ms))
        begin_round(balances, now);
    for (int effort = 0; balances->cursor && effort < EFFORT_PER_TURN;) {
        struct balance *balance = balances->cursor;
        balances->cursor = balance->hh.next;
        effort += visit(balances, balance, positions, now.ms);
    }
    return balances->cursor ? now.ms : max64(balances->round_ms, balances->rest_until_ms);
}

static void on_written(void *caller, const struct call_request *request, const struct call_result *result) {
    struct balances *balances = caller;
    int64_t now_ms = cluster_now(balances->cluster).ms;
    struct balance *balance = NULL;
    HASH_FIND_STR(balances->all, request->namespace, balance);
    if (balance && result->status / 100 != 2)
        look_again(balances, balance, 0);
    balances->writing = false;
    if (result->status / 100 == 2 || result->status == 404 || result->status == 409 ||
        strstr(result->error, "being terminated") || !client_is_connected(balances->cluster))
        return;
    balances->write_ms = now_ms + SECOND_MS;
    if (now_ms < balances->log_ms)
        return;
    log_warn("a write failed", "kind", kind_info[KIND_BALANCE].name, "namespace", request->namespace, "error",
             result->error);
    balances->log_ms = now_ms + MINUTE_MS;
}

static void send_balance(struct balances *balances, struct balance *balance, struct positions *positions,
                         int64_t now_ms) {
    struct tenant *tenant = tenant_for(balances, balance);
    struct buf status = {0}, body = {0};
    struct balance_digests wanted = {0};
    set_lane(balances, balance, NO_LANE);
    if (tenant && work_out(balances, balance, tenant, positions, &status, &wanted) &&
        wanted.whole != balance->stored.whole) {
        buf_puts(&body, "{\"apiVersion\":\"" BURSAR_API "\",\"kind\":\"GPUBalance\",\"metadata\":{");
        json_put_member(&body, "name", BALANCE_NAME);
        json_put_member(&body, "resourceVersion", balance->rv ? rv_format(balance->rv).text : NULL);
        buf_printf(&body, "},\"status\":%s}", buf_text(&status));
        balance->known_exact = balance->stored.exact; /* In case the write fails. */
        balance->sent = balance->wanted = wanted.whole;
        balance->sent_ms = now_ms;
        balance->tries = (int)min64(balance->tries + 1, MAX_DOUBLINGS);
        balances->writing = client_send(
            balances->cluster, &(struct call_request){balance->rv ? "PUT" : "POST", KIND_BALANCE,
                                                      .namespace = balance->name, .name = BALANCE_NAME, .body = &body,
                                                      .in_bulk = true, .done = on_written, .caller = balances});
    }
    if (!balances->writing)
        look_again(balances, balance, 0);
    buf_free(&status);
}

static struct balance *next_in_turn(const struct balances *balances) {
    struct balance *busy = balances->lanes[IN_TURN_BUSY], *idle = balances->lanes[IN_TURN_IDLE];
    return !busy || (idle && (balances->refreshed + 1) % REFRESHES_PER_IDLE == 0) ? idle : busy;
}

/* One at a time. A refresh goes first when it is due, or a busy cluster would have none, but not twice running. */
static int64_t write_next(struct balances *balances, struct positions *positions, int64_t now_ms) {
    struct balance *next = NULL, *stale = balances->refreshes ? next_in_turn(balances) : NULL;
    for (enum lane lane = PROMPT_FOR_OWN_USE; !next && lane <= PROMPT_IDLE; lane++)
        next = balances->lanes[lane];
    if (balances->writing || (!next && !stale))
        return NEVER;
    int64_t due_ms = max64(balances->write_ms, next ? 0 : balances->refresh_ms);
    if (now_ms < due_ms)
        return due_ms;
    balances->last_was_refresh = stale && now_ms >= balances->refresh_ms && !(next && balances->last_was_refresh);
    if (balances->last_was_refresh) {
        next = stale;
        balances->refreshes--;
        balances->refreshed++;
        balances->refresh_ms = now_ms + REFRESH_GAP_MS;
    }
    send_balance(balances, next, positions, now_ms);
    return balances->write_ms = now_ms + WRITE_GAP_MS;
}

int64_t balances_step(struct balances *balances, struct instant now) {
    struct cluster *cluster = balances->cluster;
    if (!client_is_connected(cluster) || !cluster_is_live(cluster, KIND_BALANCE) ||
        cluster_lacks_kind(cluster, KIND_BALANCE) || tenants_due(cluster, DUE_LIMITS))
        return NEVER;
    struct positions positions = {0};
    int64_t wake = go_round(balances, &positions, now);
    wake = min64(wake, write_next(balances, &positions, now.ms));
    index_free(&positions.jobs);
    return wake;
}
