/* admission.h: the answers to the API server's admission requests, or reviews. Each webhook is one row of `routes`. */
#pragma once

#include "explain/explain.h"

struct admission;
/* NULL when out of memory. */
struct admission *admission_new(struct cluster *cluster, struct policies *policies, struct meters *meters,
                                struct explainer *explainer);
void admission_free(struct admission *admission); /* Accepts NULL. */

struct workload;

/* The caller fills in all but the verdict, and keeps it and what it points to until `done`. It frees the verdict. */
struct review {
    const char *namespace, *name; /* "" if it has none. */
    const cJSON *object;          /* NULL for the deletion of a budget. */
    const cJSON *old_object;      /* NULL for a create. */
    const cJSON *user_info;
    bool dry_run;
    int64_t deadline_ms;
    void (*done)(struct review *review, struct instant now); /* Runs once, perhaps before admission_review returns. */
    const struct route *route;
    struct verdict verdict;
    bool of_status; /* It is a write to /status. */
    bool by_force;  /* It deletes the pod `object` with a grace period of 0. For an eviction, `object` is NULL. */
    const struct workload *maker; /* For a command, which can read no owner: the workload that makes the pod. */
    bool of_command;              /* Like a dry run, it is told of any wait. */
    const char *scaled;           /* For a write to /scale, the resource, such as "deployments". */
};

/* Returns false if the verdict, which starts as admitted, is final. Otherwise it calls review->done, now or later. */
typedef bool route_judge(struct admission *admission, struct review *review);

struct route {
    const char *path;
    enum kind kind; /* KIND_COUNT for any workload. */
    route_judge *judge;
    bool mutating;
    bool advisory;    /* It takes no hold, and its webhook fails open. */
    bool of_status;   /* It also judges writes to /status. No other status raises a charge. */
    bool of_managers; /* It also judges deletions, and never fails open. */
};

enum { MAX_ROUTES = 32 };
extern const struct route routes[MAX_ROUTES]; /* The first with no path ends them. */

const struct route *route_at(const char *path); /* NULL for none. */
const struct route *route_of(enum kind kind);   /* The first for the kind; NULL for none. */

void admission_review(struct admission *admission, struct review *review);

/* The review cannot be judged. Where the chart promises nothing, that is a yes with a warning. */
void review_busy(const struct admission *admission, struct review *review, const char *cause);
