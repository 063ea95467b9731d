#include "lua/policy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "lua/loader.h"
#include "lua/push.h"
#include "lua/results.h"
#include "lua/sandbox.h"
#include "lua/workloads.h"

enum { SLOW_CALL_NS = 5 * 1000 * 1000 };

struct policy {
    struct sandbox *sandbox;
    struct workloads *workloads;
    int64_t spent_ns;
    bool has_review, has_budgets, has_queue, has_workloads;
    struct slow_failures slow;
};

struct load {
    const struct policy_source *source;
    struct policy *policy;
};

static void load_shipped(lua_State *L, void *context) {
    loader_open(L, ((const struct load *)context)->source);
    loader_load_shipped(L);
    lua_gc(L, LUA_GCCOLLECT);
}

static void load_own(lua_State *L, void *context) {
    const struct load *load = context;
    struct optional_files has = loader_load_own(L, load->source->files);
    load->policy->has_budgets = labels_get(load->source->files, "budgets.lua") != NULL;
    load->policy->has_queue = has.queue;
    load->policy->has_review = !loader_review_is_shipped(L, load->source->files);
    load->policy->has_workloads = has.workloads;
    lua_gc(L, LUA_GCCOLLECT);
}

/* The shipped rules always end, and a replica cannot start without them, so they load however slow the machine is. */
struct policy *policy_load(const struct policy_source *source, struct error *err) {
    struct policy *policy = calloc(1, sizeof *policy);
    struct load load = {source, policy};
    if (!policy || !(policy->sandbox = sandbox_new()))
        error_no_memory(err);
    else if (sandbox_run_untimed(policy->sandbox, load_shipped, &load, err) &&
             (!source->files.count || sandbox_run(policy->sandbox, load_own, &load, err)) &&
             (sandbox_seal(policy->sandbox) || error_no_memory(err)) &&
             (policy->workloads = workloads_load(source, policy->has_workloads, err)))
        return policy;
    policy_free(policy);
    return NULL;
}

bool policy_ran_out_of_time(const struct error *err) {
    return str_ends(err->text, SANDBOX_OVERDUE_ENDING);
}

void policy_free(struct policy *policy) {
    if (!policy)
        return;
    sandbox_free(policy->sandbox);
    workloads_free(policy->workloads);
    free(policy);
}

struct workloads *policy_workloads(const struct policy *policy) {
    return policy->workloads;
}

/* Lua reads past a byte order mark and takes CRLF for LF, in long strings too, so neither makes another policy. */
static uint64_t source_digest(const char *text) {
    uint64_t state = 0;
    for (text = loader_skip_mark(text); *text;) {
        const char *end = strchrnul(text, '\n');
        state = random_next(&state) ^ text_digest(text, (size_t)(end - text) - (*end && end > text && end[-1] == '\r'));
        text = *end ? end + 1 : end;
    }
    return state;
}

struct policy_hash policy_hash_files(struct labels files) {
    uint64_t sum = text_digest("", 0); /* A sum, so that the files' order plays no part. */
    for (size_t i = 0; i < files.count; i++) {
        const struct label *file = &files.items[i];
        if (!loader_is_script(file->key))
            continue;
        uint64_t state = text_digest(file->key, strlen(file->key));
        state = random_next(&state) ^ source_digest(file->value);
        sum += random_next(&state);
    }
    struct policy_hash hash;
    snprintf(hash.text, sizeof hash.text, "%016" PRIx64, sum);
    return hash;
}

int64_t policy_spent_us(const struct policy *policy) {
    return policy->spent_ns / 1000;
}

const struct slow_failures *policy_slow_failures(const struct policy *policy) {
    return &policy->slow;
}

struct call {
    const char *file, *function;
    const struct value *arguments[3]; /* NULL is nil. */
    sandbox_body *read_results;
    void *out;
};

static void call_body(lua_State *L, void *context) {
    const struct call *call = context;
    loader_push_function(L, call->file, call->function);
    sandbox_blame_function(L, -1);
    int count = (int)ARRAY_LEN(call->arguments);
    while (count > 0 && !call->arguments[count - 1])
        count--;
    for (int i = 0; i < count; i++)
        push_value(L, call->arguments[i]);
    lua_call(L, count, 2);
    call->read_results(L, call->out);
}

static int64_t stopwatch_ns(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Lua's strings in the results stay valid until end_call, which must follow. */
static bool begin_call(struct policy *policy, struct call *call, struct error *err) {
    struct error cause;
    int64_t began_ns = stopwatch_ns();
    policy->spent_ns -= began_ns;
    if (sandbox_run(policy->sandbox, call_body, call, &cause))
        return true;
    if (stopwatch_ns() - began_ns >= SLOW_CALL_NS)
        policy->slow = (struct slow_failures){policy->slow.count + 1, cause};
    if (err)
        *err = cause;
    return false;
}

static void end_call(struct policy *policy) {
    sandbox_reset(policy->sandbox);
    policy->spent_ns += stopwatch_ns();
}

static bool run_call(struct policy *policy, struct call *call, struct error *err) {
    bool ok = begin_call(policy, call, err);
    end_call(policy);
    return ok;
}

bool policy_parent(struct policy *policy, const struct value *tenant, char parent[SUBDOMAIN_MAX + 1],
                   struct error *err) {
    if (run_call(policy, &(struct call){"budgets.lua", "parent", {tenant}, results_parent, parent}, err))
        return true;
    parent[0] = '\0';
    return false;
}

bool policy_limits(struct policy *policy, const struct value *tenant, const struct value *now, struct arena *arena,
                   struct allowance *allowance, struct error *err) {
    struct limits_result result;
    struct allowance *read = &result.allowance;
    bool ok =
        begin_call(policy, &(struct call){"budgets.lua", "limits", {tenant, now}, results_limits, &result}, err) &&
        ((limits_copy(read->limits, arena, &read->limits) && limits_copy(read->guaranteed, arena, &read->guaranteed) &&
          limits_copy(read->hours.limits, arena, &read->hours.limits) &&
          limits_copy(read->spend.limits, arena, &read->spend.limits) && per_user_copy(&read->per_user, arena)) ||
         error_no_memory(err));
    end_call(policy);
    *allowance = ok ? *read : (struct allowance){0};
    return ok;
}

bool policy_has_budgets(const struct policy *policy) {
    return policy->has_budgets;
}

bool policy_has_queue(const struct policy *policy) {
    return policy->has_queue;
}

bool policy_share(struct policy *policy, const struct value *tenant, const struct value *now, double *share,
                  struct error *err) {
    return run_call(policy, &(struct call){"queue.lua", "share", {tenant, now}, results_share, share}, err);
}

bool policy_priority(struct policy *policy, const struct value *job, double *priority, struct error *err) {
    return run_call(policy, &(struct call){"queue.lua", "priority", {job}, results_priority, priority}, err);
}

bool policy_tolerates(struct policy *policy, const struct value *class, const struct value *taint,
                      const struct value *where, bool *tolerated, struct error *err) {
    bool result = false;
    struct call call = {"taints.lua", "tolerates", {class, taint, where}, results_tolerates, &result};
    bool ok = run_call(policy, &call, err);
    *tolerated = ok && result;
    return ok;
}

static bool append(struct buf *text, const struct text_result *result, struct error *err) {
    buf_puts(text, result->text);
    return !text->failed || error_no_memory(err);
}

bool policy_message(struct policy *policy, const char *reason, const struct value *details, struct buf *text,
                    struct error *err) {
    struct text_result result;
    return run_call(policy, &(struct call){"messages.lua", reason, {details}, results_message, &result}, err) &&
           append(text, &result, err);
}

bool policy_has_review(const struct policy *policy) {
    return policy->has_review;
}

bool policy_review(struct policy *policy, const struct value *request, enum policy_result *said, struct buf *text,
                   struct error *err) {
    struct text_result result;
    bool ok = run_call(policy, &(struct call){"admission.lua", "review", {request}, results_review, &result}, err) &&
              (result.said == POLICY_ADMITS || append(text, &result, err));
    *said = ok ? result.said : POLICY_REFUSES;
    return ok;
}

bool policy_user(struct policy *policy, const struct value *request, struct buf *name, struct error *err) {
    struct text_result result;
    return run_call(policy, &(struct call){"admission.lua", "user", {request}, results_user, &result}, err) &&
           append(name, &result, err);
}

bool policy_is_controller(struct policy *policy, const struct value *request, bool *is, struct error *err) {
    return run_call(policy, &(struct call){"admission.lua", "is_controller", {request}, results_is_controller, is},
                    err);
}
