#include "cluster/job_log.h"

#include <stdio.h>

#include "base/log.h"
#include "base/quantity.h"
#include "cluster/gangs.h"
#include "cluster/nodes.h"
#include "model/accelerator.h"
#include "model/key.h"

static bool has_run(const struct stored *pod) {
    return pod && pod->placed_at && !pod->finished;
}

static struct amount add_alternative(struct amount sum, struct amounts alternatives) {
    return !alternatives.count || (sum.name && !str_eq(sum.name, alternatives.items[0].name))
               ? sum
               : (struct amount){alternatives.items[0].name, sum.milli + alternatives.items[0].milli};
}

/* A trace has one class for a job, so this is the pod's first accelerator. The name is NULL if it has none. */
static struct amount gpus_of(const struct cluster *cluster, const struct facts *facts, struct arena *arena) {
    const struct pricing *pricing = cluster_pricing(cluster);
    for (size_t i = 0; i < facts->amounts.count; i++) {
        struct amount amount = facts->amounts.items[i];
        for (size_t n = 0; n < pricing->classes.count; n++) {
            const struct class *class = pricing->classes.items[n];
            const struct labels *labels = nodes_labels(cluster, facts->node);
            if (labels && class_charges(class, amount.name, facts, labels))
                return (struct amount){class->name, amount.milli};
        }
        if (resource_counts_accelerators(amount.name))
            return amount;
    }
    struct amount devices = {0};
    for (size_t i = 0; i < facts->request_count; i++)
        devices = add_alternative(devices, facts->requests[i]);
    devices.name = devices.name ? arena_strdup(arena, key_of_device_class(devices.name).name) : NULL;
    return devices;
}

static void add_pod(const struct cluster *cluster, const struct stored *pod, struct arena *arena,
                    struct job_extent *job) {
    struct facts facts;
    if (!facts_parse(pod->facts, arena, &facts, NULL))
        return;
    job->milli = quantity_add(job->milli, gpus_of(cluster, &facts, arena).milli);
    job->submitted_at = min64(job->pods ? job->submitted_at : NEVER, pod->created_at);
    job->started_at = min64(job->pods ? job->started_at : NEVER, pod->placed_at);
    job->pods++;
}

/* A gang is measured when the first of its pods ends. False while any other still runs. */
static bool end_member(const struct cluster *cluster, const struct account *pod, struct arena *arena,
                       struct job_extent *job) {
    struct job_extent *whole = &pod->gang->ran;
    bool measured = whole->pods, last = true;
    for (const struct account *member = pod->gang->accounts; member; member = member->group_next) {
        if (has_run(member->object) && !measured)
            add_pod(cluster, member->object, arena, whole);
        last &= member == pod || !has_run(member->object);
    }
    whole->evicted = job->evicted;
    *job = *whole;
    if (last)
        *whole = (struct job_extent){0};
    return last;
}

static void write_line(const struct account *pod, const struct facts *facts, const char *class,
                       const struct job_extent *job, int64_t ended_at) {
    char priority[16];
    snprintf(priority, sizeof priority, "%d", pod->object->priority);
    log_info(JOB_LOG_MESSAGE, "tenant", pod->tenant->name, "name", str_or(facts->gang, account_name(pod)), "uid",
             pod->object->uid, "submit", timestamp_format(job->submitted_at * SECOND_MS).text, "gpus",
             quantity_format(job->milli).text, "seconds", rv_format((rv_t)max64(0, ended_at - job->started_at)).text,
             "pods", rv_format((rv_t)job->pods).text, "class", class, "priority", priority, "preemptible",
             facts->preemptible == CHOICE_YES   ? "true"
             : facts->preemptible || facts->vmi ? "false"
                                                : NULL,
             "evicted", job->evicted ? "true" : NULL);
}

void job_log_note(const struct cluster *cluster, const struct account *account, const struct stored *next) {
    const struct stored *pod = account->object;
    bool same = pod && next && str_eq(pod->uid, next->uid);
    if (!cluster_may_lag(cluster) || account_kind(account) != KIND_POD || !has_run(pod) || (same && !next->finished))
        return;
    struct arena arena = {0};
    struct facts facts;
    struct job_extent job = {.evicted = pod->disrupted || (same && next->disrupted)};
    const char *class = facts_parse(pod->facts, &arena, &facts, NULL) ? gpus_of(cluster, &facts, &arena).name : NULL;
    if (!account->gang)
        add_pod(cluster, pod, &arena, &job);
    if ((!account->gang || end_member(cluster, account, &arena, &job)) && class && !arena.failed)
        write_line(account, &facts, class, &job,
                   same && next->ended_at ? next->ended_at : cluster_now(cluster).unix_ms / SECOND_MS);
    arena_free(&arena);
}
