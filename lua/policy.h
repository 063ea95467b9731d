/* policy.h: a loaded Lua policy, and the functions that the engine asks of it.
 * Invariants: (P1) a call leaves nothing behind: equal arguments give equal results, whatever ran before;
 *             (P2) a call, or the load of its own files, is stopped within 100 ms of CPU time and at its cap of memory;
 *             (P3) a file or function that the policy lacks is the shipped one.
 * Ownership:  arguments are borrowed for the call.
 * Errors:     false means *err has the cause, starting with "FILE:LINE: ", and the policy is as usable as before.
 *             A result of the wrong shape is such an error, at the line where the function is defined. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "lua/value.h"
#include "model/names.h"

struct policy_source {
    struct labels files;   /* Text by name, as in the ConfigMap. Names that do not end in .lua are ignored. */
    const cJSON *settings; /* The chart's policy.settings, an object; NULL for none. */
    bool cozystack;
};

struct policy;
/* With no files: the shipped rules. */
struct policy *policy_load(const struct policy_source *source, struct error *err);
bool policy_ran_out_of_time(const struct error *err);
void policy_free(struct policy *policy); /* Accepts NULL. */

struct workloads *policy_workloads(const struct policy *policy); /* See lua/workloads.h. */

/* 16 hex digits that depend only on the names and texts of the .lua files, and not on a BOM or CRLF. */
struct policy_hash {
    char text[17];
};
struct policy_hash policy_hash_files(struct labels files);

/* The short, commented files that a new ConfigMap starts with. Static. */
struct labels policy_starter_files(void);

/* About how long this policy's calls have run so far, so that a caller can cut long work into slices. */
int64_t policy_spent_us(const struct policy *policy);

/* The calls that have failed after milliseconds, as one does that meets its cap of time or memory. */
struct slow_failures {
    size_t count;
    struct error last;
};
const struct slow_failures *policy_slow_failures(const struct policy *policy);

/* What `limits` returned. Each list is sorted, has at most LIMITS_MAX valid keys and lives in the arena. */
struct allowance {
    struct limits limits;
    enum enforcement enforcement; /* ENFORCE_UNSET unless the second result gives one. */
    struct hours hours;
    struct hours spend;
    struct per_user per_user;
    enum when_full when_full;
    bool has_guaranteed;
    struct limits guaranteed;
    enum choice preemptible;
    int64_t max_runtime_s; /* 0 unless the second result gives one. */
};

/* budgets.lua. `parent` is "" for none, else a valid tenant name. On failure the allowance is {0}. */
bool policy_parent(struct policy *policy, const struct value *tenant, char parent[SUBDOMAIN_MAX + 1],
                   struct error *err);
bool policy_limits(struct policy *policy, const struct value *tenant, const struct value *now, struct arena *arena,
                   struct allowance *allowance, struct error *err);

/* queue.lua. A policy that has no such file need not be asked. A share is -1 for nil. */
bool policy_has_queue(const struct policy *policy);
bool policy_has_budgets(const struct policy *policy); /* If not, limits depend on neither the time nor the hours. */
bool policy_share(struct policy *policy, const struct value *tenant, const struct value *now, double *share,
                  struct error *err);
bool policy_priority(struct policy *policy, const struct value *job, double *priority, struct error *err);

/* taints.lua. */
bool policy_tolerates(struct policy *policy, const struct value *class, const struct value *taint,
                      const struct value *where, bool *tolerated, struct error *err);

/* Texts from a script are cut to this many bytes, and control characters other than a line feed become spaces. */
enum { POLICY_TEXT_MAX = 2048 };

/* messages.lua: appends what the function named `reason` returns. Appends nothing on failure. */
bool policy_message(struct policy *policy, const char *reason, const struct value *details, struct buf *text,
                    struct error *err);

/* admission.lua: appends the text of a warning or a refusal. */
enum policy_result { POLICY_ADMITS, POLICY_WARNS, POLICY_REFUSES };
bool policy_has_review(const struct policy *policy); /* If not, every request gets POLICY_ADMITS. */
bool policy_review(struct policy *policy, const struct value *request, enum policy_result *said, struct buf *text,
                   struct error *err);

/* admission.lua: appends the name of the person who asks. */
bool policy_user(struct policy *policy, const struct value *request, struct buf *name, struct error *err);
bool policy_is_controller(struct policy *policy, const struct value *request, bool *is, struct error *err);
