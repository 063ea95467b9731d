/* evictions.c: asks the queue on both sides whom it would evict for the jobs that wait. */
#include "cli/diff/diff.h"
#include "cluster/gangs.h"
#include "explain/waiting.h"

static const struct column COLUMNS[] = {
    {"NAMESPACE", "namespace", 0},
    {"NAME", "name", 0},
    {"PODS", "pods", COLUMN_RIGHT},
    {"REASON", "reason", 0},
    {"FOR", NULL, 0},
    {NULL, "forNamespace", 0},
    {NULL, "forName", 0},
    {0},
};

struct search {
    struct arena *arena;
    struct index anyway; /* NAMESPACE/POD of those that go without the change. */
    struct table *table; /* NULL before the change. */
    size_t count;
};

static void add_row(struct search *search, const struct job *job, const struct running_job *victim) {
    const struct account *pod = victim->job, *waiting = waiting_of_job(job)->account;
    const struct gang *gang = account_is_in_gang(pod) ? pod->gang : NULL;
    const char *name = job->gang ? waiting->gang->name : account_name(waiting);
    int64_t pods = !gang;
    for (const struct account *member = gang ? gang->accounts : NULL; member; member = member->group_next)
        pods += account_is_in_gang(member);
    table_text(search->table, pod->tenant->name);
    table_text(search->table, gang ? gang->name : account_name(pod));
    table_integer(search->table, pods);
    table_text(search->table, eviction_reason(victim->cause));
    table_text(search->table, arena_printf(search->arena, "%s/%s", waiting->tenant->name, name));
    table_text(search->table, waiting->tenant->name);
    table_text(search->table, name);
    search->count++;
}

static void note_victims(void *context, const struct job *job, const struct running_job *victims, size_t count) {
    struct search *search = context;
    for (size_t i = 0; i < count; i++) {
        const char *key = arena_printf(search->arena, "%s/%s", victims[i].tenant->name, account_name(victims[i].job));
        if (!key || victims[i].leaving)
            continue;
        if (!search->table)
            search->arena->failed |= !index_get(&search->anyway, NULL, key, sizeof(struct index_key));
        else if (!index_find(&search->anyway, NULL, key))
            add_row(search, job, &victims[i]);
    }
}

bool diff_find_evictions(struct diff *diff, struct table *table, size_t *worse, struct error *err) {
    struct search search = {.arena = diff->arena};
    table->columns = COLUMNS;
    bool ok = waiting_reclaim(engine_cluster(offline_engine(diff->clusters[BEFORE])), note_victims, &search);
    search.table = table;
    ok = ok && waiting_reclaim(engine_cluster(offline_engine(diff->clusters[AFTER])), note_victims, &search);
    index_free(&search.anyway);
    *worse += search.count;
    return (ok && !diff->arena->failed) || error_no_memory(err);
}
