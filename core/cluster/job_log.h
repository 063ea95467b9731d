/* job_log.h: a line in the log for each job that ends, which `bursar replay` reads. Every replica writes it, so the log
 * of any one is a whole trace, whoever led. A gang is one job, and ends with its last pod. */
#pragma once

#include "cluster/accounts.h"

#define JOB_LOG_MESSAGE "job ended"

/* Times are Unix seconds. */
struct job_extent {
    int64_t milli, pods, submitted_at, started_at;
    bool evicted;
};

/* Before `next`, which may be NULL, replaces an account's object. */
void job_log_note(const struct cluster *cluster, const struct account *account, const struct stored *next);
