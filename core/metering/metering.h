/* metering.h: how long each namespace has had what on a node, the GPUUsages that store it, and reports of it.
 * Whatever a callback gets is borrowed for the call. */
#pragma once

#include "base/calendar.h"
#include "cluster/cluster.h"

struct meters;
struct tenant;
struct meters *meters_new(struct cluster *cluster);                            /* NULL when out of memory. */
void meters_free(struct meters *meters);                                       /* Accepts NULL. */
enum intake meters_take(struct meters *meters, const struct arrival *arrival); /* A GPUUsage. */
void meters_take_changes(struct meters *meters);                               /* The cluster's, after each event. */
int64_t meters_step(struct meters *meters, struct instant now);
bool meters_are_sighted(const struct meters *meters); /* If not, the hours spent are not known yet. */

/* For the leader, while it may write: adds what has been metered to the GPUUsages, and deletes those that expired. */
int64_t meters_store(struct meters *meters, struct instant now);

struct usage_row {
    const char *namespace;
    struct strings parents; /* Those that it had at the time, the nearest first, each once. */
    const char *time_zone;  /* That of `day`; NULL if its record does not say. */
    int32_t day;
    const char *key;
    int64_t milli_seconds;
    int64_t preemptible; /* The part that preemptible pods used. */
    int64_t classless;   /* For an accelerator's resource name or DeviceClass, the part that no class accounts for. */
    bool before_classes; /* That part is from before the key's first class. Each installation starts with some. */
    const char *user;    /* Only from meters_each_personal_usage. */
};

/* What is stored, and then what is not yet, so one day and key may have several rows. False when out of memory. */
bool meters_each_usage(struct meters *meters, void (*each)(void *context, const struct usage_row *row), void *context);

/* The same for each person, where people are counted. It is part of the above. */
bool meters_each_personal_usage(struct meters *meters, void (*each)(void *context, const struct usage_row *row),
                                void *context);

/* Hours of this namespace and month may be missing from the rows. */
struct usage_flaw {
    const char *namespace, *record, *text;
    struct strings parents; /* One of the lists that it had in that month. There is a call for each. */
    int32_t month;
    const char *uid; /* Of the record, in the first of its calls; else NULL. */
    bool personal;   /* They may be missing only from a person's rows. */
};
void meters_each_flaw(struct meters *meters, void (*each)(void *context, const struct usage_flaw *flaw), void *context);

/* Appends the JSON members `records`, with a namespace's own hours of this month and the last up to now, and `prices`,
 * with what those need of the ConfigMap of prices. False if hours are missing. */
bool meters_put_copies(const struct meters *meters, const struct tenant *tenant, struct buf *out);

/* Appends the member `months`, with the same hours of one person there. The days from one new price to the next are
 * added up under the first that has any. */
bool meters_put_months(const struct meters *meters, const struct tenant *tenant, const char *user, struct buf *out);

/* Each person who has been metered in a namespace. `recent` says whether in this month or the last. */
void meters_each_person(const struct meters *meters, const struct tenant *tenant,
                        void (*each)(void *context, const char *user, bool recent), void *context);

/* The first day that the records have, if retention may have deleted earlier ones; else INT32_MIN. */
int32_t meters_kept_from(const struct meters *meters);

int64_t meters_lag_s(const struct meters *meters); /* The age of the oldest use that is not stored; 0 for none. */

/* For every replica at shutdown, in place of meters_store: stores all use up to the first call. True once that is
 * done or has failed; else lowers *wake to when (instant.ms) to be called again. */
bool meters_flush(struct meters *meters, int64_t *wake, struct instant now);
