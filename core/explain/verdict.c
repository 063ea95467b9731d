#include "explain/verdict.h"

#include "lua/printable.h"

int verdict_code(const struct verdict *verdict) {
    static const int codes[] = {
        [OUTCOME_BUSY] = 429,   [OUTCOME_ADMITTED] = 200,  [OUTCOME_REFUSED] = 403,
        [OUTCOME_EXISTS] = 409, [OUTCOME_MALFORMED] = 400,
    };
    return codes[verdict->outcome];
}

void verdict_free(struct verdict *verdict) {
    arena_free(&verdict->arena);
    *verdict = (struct verdict){0};
}

void verdict_rewind(struct verdict *verdict, const struct verdict *earlier) {
    struct arena arena = verdict->arena;
    *verdict = *earlier;
    verdict->arena = arena;
}

void verdict_deny(struct verdict *verdict, enum outcome outcome, const char *reason, const char *text) {
    verdict->outcome = outcome;
    verdict->reason = reason;
    verdict->message = verdict->detail = str_or(arena_strdup(&verdict->arena, text), reason);
}

/* A warning travels in an HTTP header, and the API server drops one that has a control character. */
static void add_warning(struct verdict *verdict, const char *reason, const char *text) {
    char *line = verdict->warning_count < VERDICT_MAX_WARNINGS ? arena_strdup(&verdict->arena, text) : NULL;
    if (!line)
        return;
    printable_copy(line, strlen(text) + 1, text, strlen(text), ' ');
    verdict->warning_reasons[verdict->warning_count] = reason;
    verdict->warnings[verdict->warning_count++] = line;
}

void verdict_inform(struct verdict *verdict, const char *text) {
    add_warning(verdict, "Notice", text);
}

void verdict_remark(struct verdict *verdict, const char *text) {
    if (verdict->outcome == OUTCOME_ADMITTED)
        verdict_inform(verdict, text);
    else
        verdict->message = str_or(arena_printf(&verdict->arena, "%s\n%s", verdict->message, text), verdict->message);
}

void verdict_object(struct verdict *verdict, enum enforcement enforcement, const char *reason, const char *text) {
    if (enforcement == ENFORCE_DENY) {
        verdict_deny(verdict, OUTCOME_REFUSED, reason, text);
        return;
    }
    if (enforcement == ENFORCE_WARN)
        add_warning(verdict, reason, text);
    if (enforcement == ENFORCE_AUDIT && !verdict->audit.reason)
        verdict->audit = (struct audit_count){.reason = reason};
    if (!verdict->reason) {
        verdict->audited = enforcement == ENFORCE_AUDIT;
        verdict->reason = reason;
        verdict->detail = str_or(arena_strdup(&verdict->arena, text), reason);
    }
}

bool verdict_take_patch(struct verdict *verdict, struct buf *operations) {
    bool empty = operations->length == 1;
    buf_putc(operations, ']');
    verdict->patch = empty || operations->failed ? NULL : arena_strdup(&verdict->arena, operations->data);
    buf_free(operations);
    return empty || verdict->patch;
}
