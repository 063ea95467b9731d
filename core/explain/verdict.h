/* verdict.h: the answer to a review. {0} with an arena of its own; verdict_free releases it. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "codec/audit.h"
#include "model/limit.h"

enum outcome {
    OUTCOME_BUSY, /* First, so that a verdict that no one filled in is not a yes. */
    OUTCOME_ADMITTED,
    OUTCOME_REFUSED,
    OUTCOME_EXISTS,
    OUTCOME_MALFORMED,
};

enum { VERDICT_MAX_WARNINGS = 16 };

struct verdict {
    enum outcome outcome;
    const char *message; /* Why not; NULL when admitted. */
    const char *patch;   /* A JSON Patch for an admitted object; NULL for none. */
    const char *warnings[VERDICT_MAX_WARNINGS];
    const char *warning_reasons[VERDICT_MAX_WARNINGS];
    size_t warning_count;
    /* For the decision log, metrics and events: the first thing that was wrong, even if the request was admitted. */
    const char *reason;                  /* A word such as OverBudget; NULL if nothing was. Static. */
    const char *detail;                  /* Its text, which under Audit is in neither the message nor the warnings. */
    bool audited;                        /* It was only recorded. */
    const char *charge;                  /* What was asked, such as "h100=2 total=2". */
    const char *wait_reason, *wait_text; /* What a new job will wait for, if a warning says so. The first is static. */
    const char *wait_room;               /* If that job is a gang, as in model/room.h. */
    struct audit_count audit;            /* The first objection under Audit, if it has a reason. */
    const char *user;                    /* Whom a mutating webhook found, or whose own limit refuses; or NULL. */
    struct arena arena;
};

int verdict_code(const struct verdict *verdict); /* 200, 400, 403, 409 or 429. */
void verdict_free(struct verdict *verdict);

/* The rest build a verdict, which starts as admitted. Texts are copied; `reason` is static. */

void verdict_deny(struct verdict *verdict, enum outcome outcome, const char *reason, const char *text);

/* Takes back all that was said since `earlier` was copied from it. */
void verdict_rewind(struct verdict *verdict, const struct verdict *earlier);

/* Refuses, warns or only records, as the enforcement says. */
void verdict_object(struct verdict *verdict, enum enforcement enforcement, const char *reason, const char *text);

/* A warning that is no objection, and so is not recorded. */
void verdict_inform(struct verdict *verdict, const char *text);

/* Adds a line to a refusal, and otherwise informs. */
void verdict_remark(struct verdict *verdict, const char *text);

/* Closes and frees a list of operations that began with "[". False when out of memory. */
bool verdict_take_patch(struct verdict *verdict, struct buf *operations);
