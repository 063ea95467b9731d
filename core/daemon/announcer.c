#include "daemon/announcer.h"

#include "base/log.h"
#include "base/text.h"

enum { LOOK_EVERY_MS = 2 * SECOND_MS, RETRY_MS = 10 * SECOND_MS };

struct announced {
    UT_hash_handle hh;
    uint64_t digest;
    int64_t seen_at_ms, due_at_ms;
};

static struct announced *remember(struct announcer *announcer, const struct finding *finding) {
    const char *parts[] = {finding->name, str_or(finding->uid, ""), finding->text};
    uint64_t digest = finding->kind;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        digest = digest * 31 + text_digest(parts[i], strlen(parts[i]));
    struct announced *announced = NULL;
    HASH_FIND(hh, announcer->announced, &digest, sizeof digest, announced);
    if (announced)
        return announced;
    announced = calloc(1, sizeof *announced);
    if (!announced)
        return NULL;
    announced->digest = digest;
    HASH_ADD(hh, announcer->announced, digest, sizeof digest, announced);
    if (!HASH_ADDED(announced)) {
        free(announced);
        return NULL;
    }
    log_warn("finding", "reason", finding_name(finding->reason), "kind", kind_info[finding->kind].name, "name",
             finding->name, "detail", finding->text);
    return announced;
}

static void found(struct finder *finder, const struct finding *finding) {
    struct announcer *announcer = CONTAINER_OF(finder, struct announcer, finder);
    struct announced *announced = remember(announcer, finding);
    if (!announced)
        return;
    const struct kind_info *info = &kind_info[finding->kind];
    struct event event = {info->versions[0],       info->name,   finding->namespace,
                          finding->name,           finding->uid, finding_name(finding->reason),
                          .message = finding->text};
    int64_t now_ms = announced->seen_at_ms = announcer->now.ms;
    if (now_ms >= announced->due_at_ms)
        announced->due_at_ms = now_ms + (events_record(announcer->events, &event, announcer->now) ? HOUR_MS : RETRY_MS);
    announcer->again_at_ms = min64(announcer->again_at_ms, announced->due_at_ms);
}

int64_t announcer_step(struct announcer *announcer, struct engine *engine, struct instant now) {
    struct engine_stats stats = engine_stats(engine);
    int64_t due_at_ms = stats.revision != announcer->revision ? 0 : announcer->again_at_ms;
    due_at_ms = max64(due_at_ms, announcer->looked_at_ms + LOOK_EVERY_MS);
    if (!stats.settled || now.ms < due_at_ms)
        return stats.settled ? due_at_ms : NEVER;
    announcer->finder = (struct finder){.found = found, .suggestions = 16};
    announcer->now = now;
    announcer->revision = stats.revision;
    announcer->looked_at_ms = now.ms;
    announcer->again_at_ms = NEVER;
    explain_each_finding(engine_explainer(engine), &announcer->finder);
    struct announced *announced, *next;
    HASH_ITER (hh, announcer->announced, announced, next) {
        if (announced->seen_at_ms != now.ms) {
            HASH_DEL(announcer->announced, announced);
            free(announced);
        }
    }
    return announcer->again_at_ms;
}

void announcer_free(struct announcer *announcer) {
    HASH_FREE_ALL(announcer->announced, free);
}
