/* sums.h: the engine's GPU-hours, summed by tenant, key and day for `bursar report`.
 * Invariants: (R1) an account is a tenant in one place of the tree, so one that has moved has several;
 *             (R2) use counts for its namespace and for each of the parents that the engine gives with it;
 *             (R3) `everyone` has each namespace's use once.
 * Ownership:  all is in the arena. Use is in milli-unit-seconds. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/index.h"
#include "cli/shared/page.h"
#include "engine/engine.h"
#include "metering/metering.h"
#include "model/key.h"
#include "model/money.h"

enum { DAYS_BEFORE = 31 }; /* For budgets whose period starts before the report. The first also has all earlier use. */

struct report_key {
    struct index_key id;
    enum key_type type;
    const struct price_list *prices; /* NULL for none. Those of a resource are for its classless use. */
    bool classless;                  /* A resource with use that no class accounts for, and that needs a price. */
};

struct series {
    struct index_key id; /* Whose it is, and the key's name. */
    int64_t sum;         /* Over the report's days. */
    int64_t days[];      /* From DAYS_BEFORE before the first. */
};

/* Their addresses are the scopes of the series of preemptible use, and of classless use since and before classes. */
struct report_parts {
    char preemptible, classless, before_classes;
};

struct report_account {
    struct index_key id; /* Its scope is its parent. */
    struct report_account *parent;
    const char *path; /* Sorts parents before their children. */
    int depth;
    char own; /* Its address is the scope of the namespace's own series. */
    struct report_parts parts, own_parts;
    bool active;                    /* It has use within the report's days. */
    bool limited, limited_in_money; /* Only of a tenant as a whole, which has series only then. */
    int32_t hours_from, spend_from; /* Likewise: the first day that its limits of each count. */
};

struct report_limit {
    const struct report_account *account; /* The tenant as a whole, wherever it was. */
    const char *key;    /* One of money starts with SPEND_PREFIX, and its series has money in place of hours. */
    bool of_hours;      /* Or of money. Else of units at a time. */
    enum period period; /* Only of hours. */
    double limit;       /* Units, unit-hours or money. */
};

struct sums {
    /* Set by the caller. */
    const char *zone, *root, *currency, *title; /* All but the zone may be NULL. */
    int32_t first, last;
    int64_t now_ms;
    bool by_user;    /* The accounts are people, side by side. `everyone` still has all use, also what is nobody's. */
    bool lacks_days; /* Some of the use is added up over several days, so it gives no forecast. */

    /* Set by costs_prepare. A forecast goes by the use of `pace_s` seconds, from the day `pace_first` until now. */
    bool priced, has_given_prices, has_stored_prices;
    int32_t today, pace_first;
    int64_t pace_s, *seconds_left; /* Of each day from today; NULL if the period is not under way. */

    struct report_account everyone, **accounts; /* The active ones, as a tree. */
    struct report_key **keys;                   /* Those with use: classes, resources, then total, each by name. */
    struct report_limit *limits;                /* Those in force now, on active accounts. */
    struct strings gaps;                        /* Why hours or costs may be missing, each as a sentence. */
    size_t account_count, tenant_count, key_count, limit_count;
    enum key_type shown;  /* What use is broken down by: KEY_CLASS, or KEY_RESOURCE if no class was used. */
    bool has_preemptible; /* Within the report's days. */
    bool root_seen;       /* In any month. */

    struct cluster *cluster;
    const char *stored_zone; /* That of all the use so far; "" if there are several. */
    struct index account_index, tenant_index, key_index, series_index;
    struct arena arena;
};

bool sums_gather(struct sums *sums, struct engine *engine, struct error *err);
void sums_add_gap(struct sums *sums, const char *text); /* Once for each text, which must last. Accepts NULL. */
void sums_free(struct sums *sums);

#define WHOLE_PERIOD INT32_MIN /* In place of a day. */

/* Of the account's subtree, and of its namespace alone. */
int64_t sums_use(const struct sums *sums, const struct report_account *account, const char *key, int32_t day);
int64_t sums_own_use(const struct sums *sums, const struct report_account *account, const char *key, int32_t day);

/* The part of the subtree's use that was preemptible. */
int64_t sums_preemptible_use(const struct sums *sums, const struct report_account *account, const char *key,
                             int32_t day);

int64_t sums_series(const struct sums *sums, const void *scope, const char *key, int32_t day);

static inline double use_in_hours(int64_t use) {
    return (double)use / HOUR_MS;
}

/* The first seconds of use do not show as 0.0. */
static inline struct figure figure_of_hours(double hours) {
    return figure_of(hours, hours > 0 && hours < 0.05 ? 3 : 1);
}

/* In page.c. Appends one HTML page that needs nothing else. */
void report_page_write(struct sums *sums, struct buf *out);
