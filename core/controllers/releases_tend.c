/* What the leader does for the queue beside releases: Events, giving up unfilled room, and ending a wait that cannot
 * end by itself. */
#include "base/log.h"
#include "cluster/gangs.h"
#include "controllers/private.h"
#include "explain/waiting.h"

enum { TEND_EVERY_MS = SECOND_MS, TOLD_PER_TURN = 64, MAX_CALLS = 8 };

/* Its other members are about to end too, and one that succeeded is not replaced. */
enum { ROOM_AFTER_SUCCESS_MS = 10 * SECOND_MS };

void releases_tell(struct releases *releases, const struct account *pod, const char *reason, const char *text) {
    struct notice notice = {KIND_POD, pod->tenant->name, account_name(pod), pod->object->uid, reason,
                            text,     .of_queue = true};
    client_announce_with_owner(releases->cluster, notice, pod->object->owner);
}

static int64_t tell_waiting(struct releases *releases) {
    int64_t wake = NEVER;
    struct waiting_pod *waiting;
    for (int told = 0; (waiting = waiting_take_untold(releases->cluster, &wake));) {
        struct buf text = {0};
        const char *reason = explain_job(releases->explainer, &waiting->job, &text);
        if (!str_eq(reason, REASON_ITS_TURN))
            releases_tell(releases, waiting->account, str_eq(reason, REASON_TOO_LARGE) ? reason : REASON_WAITING,
                          buf_text(&text));
        buf_free(&text);
        if (++told == TOLD_PER_TURN)
            return cluster_now(releases->cluster).ms;
    }
    return wake;
}

static bool may_write(const struct releases *releases, struct waiting_pod *waiting) {
    int64_t now_ms = cluster_now(releases->cluster).ms;
    if (now_ms < waiting->release.busy_until_ms || client_in_flight(releases->cluster) >= MAX_CALLS)
        return false;
    waiting->release.busy_until_ms = now_ms + RETRY_WRITE_MS;
    return true;
}

/* They stay members, so that a pod that comes later goes alone and starts no new gang. */
static void give_up_room(struct releases *releases, const struct gang *gang) {
    for (const struct account *pod = gang->accounts; pod; pod = pod->group_next) {
        if (!gang_records_room(pod) || !may_write(releases, waiting_of(pod)))
            continue;
        struct arena arena = {0};
        struct facts facts = {0};
        struct buf body = {.failed = !facts_parse(pod->object->facts, &arena, &facts, NULL)};
        facts.room = NULL;
        gate_put_patch(&body, pod->object->rv, &facts, false, 0);
        client_send(releases->cluster,
                    &(struct call_request){"PATCH", KIND_POD, .namespace = gang->tenant->name,
                                           .name = account_name(pod), .content_type = MERGE_PATCH, .body = &body});
        arena_free(&arena);
    }
}

/* A tenant that does not wait would have had it refused. The pod is kept, as one is that a kubelet turns away. */
static void fail_if_hopeless(void *context, struct job *job) {
    struct releases *releases = context;
    struct waiting_pod *waiting = waiting_of_job(job);
    const struct account *pod = waiting->account;
    if (tenant_waits(releases->cluster, pod->tenant) || budget_faulty(job_tenant(job)) ||
        !budget_too_small(job_tenant(job), job->user, job_price(job)).tenant || !may_write(releases, waiting))
        return;
    struct buf text = {0}, body = {0};
    explain_job(releases->explainer, job, &text);
    buf_printf(&body, "{\"metadata\":{\"resourceVersion\":\"%s\"},\"status\":{\"phase\":\"Failed\"",
               rv_format(pod->object->rv).text);
    json_put_member(&body, "reason", REASON_OVER_BUDGET);
    json_put_member(&body, "message", buf_text(&text));
    buf_puts(&body, "}}");
    log_info("a gated pod is larger than its budget, which does not wait", "namespace", pod->tenant->name, "name",
             account_name(pod));
    client_send(releases->cluster,
                &(struct call_request){"PATCH", KIND_POD, .namespace = pod->tenant->name, .name = account_name(pod),
                                       .subresource = "status", .content_type = MERGE_PATCH, .body = &body});
    releases->tend_at_ms = cluster_now(releases->cluster).ms + SECOND_MS / 20; /* The next may be as large. */
    buf_free(&text);
}

int64_t releases_tend(struct releases *releases) {
    struct cluster *cluster = releases->cluster;
    int64_t now_ms = cluster_now(cluster).ms, wake = tell_waiting(releases);
    if (!gangs_first(cluster) && !queue_length(cluster_queue(cluster)))
        return wake;
    if (now_ms >= releases->tend_at_ms) {
        releases->tend_at_ms = now_ms + TEND_EVERY_MS;
        int64_t timeout_ms = cluster_settings(cluster)->gang_timeout_ms;
        for (const struct gang *gang = gangs_first(cluster); gang; gang = gang->next)
            if (gang->unfilled.count &&
                now_ms - gang->joined_ms >= (gang->succeeded ? min64(timeout_ms, ROOM_AFTER_SUCCESS_MS) : timeout_ms))
                give_up_room(releases, gang);
        queue_each_first(cluster_queue(cluster), fail_if_hopeless, releases);
    }
    return min64(wake, releases->tend_at_ms);
}
