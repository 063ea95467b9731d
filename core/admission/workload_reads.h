/* workload_reads.h: reads the objects that workloads.lua asks for during a review, and a requester's rights. Each is
 * kept for a moment, so that the many pods of a gang cause few reads. */
#pragma once

#include "admission/admission.h"
#include "lua/workloads.h"

enum { KEPT_OBJECTS = 16 };

struct kept_object {
    struct arena arena;
    const char *key;        /* KIND.GROUP/NAMESPACE/NAME, or a SubjectAccessReview */
    const char *uid, *text; /* NULL if it may not be read. */
    int64_t until_ms;
};

/* It lives in the review's arena. */
struct workload_reading {
    struct admission *admission;
    struct review *review;
    void (*ask)(struct workload_reading *reading);
    struct workload_question question;
    bool afresh;         /* No kept object will do. */
    bool forbidden;      /* The operator may not read one of the objects. */
    const char *failure; /* One could not be read, but may be later. The question must not be asked again. */

    struct call_request *requests; /* Private: one for each version that is left to try. */
    size_t request_count;
};

struct workloads *workloads_running(const struct admission *admission); /* NULL before the first policy. */

/* Reads what the question wants, and then calls `ask`, perhaps before it returns. */
void workload_read_wanted(struct workload_reading *reading, size_t most_in_flight);

/* The same for whether the requester may create or update, as in the review, objects of `kind` in every namespace. The
 * SubjectAccessReview is the question's only related object. */
void workload_read_right(struct workload_reading *reading, const struct workload_kind *kind, size_t most_in_flight);
