/* trace.h: past jobs, from CSV or from the operator's log. docs/replay.md describes both.
 * Ownership: a trace starts as {0} and owns all that it points to. Errors name the file and the line. */
#pragma once

#include "base/error.h"
#include "base/index.h"
#include "model/limit.h"

struct trace_tenant {
    struct index_key key;
    size_t number; /* Its place in `tenants`. */
};

/* What jobs have in common that differ only in their times. */
struct shape {
    struct index_key key;
    const struct trace_tenant *tenant;
    const char *class;   /* A GPUClass, a resource name or a DeviceClass's key; NULL if the trace does not say. */
    int64_t milli, pods; /* The GPUs of all its pods together. */
    int32_t priority;
    enum choice preemptible;
    size_t number, line; /* Its place in `shapes`, and where it first is. */
};

struct trace_job {
    const struct shape *shape;
    int64_t submit_ms, runtime_ms;
    size_t line;
};

struct trace {
    const char *path;
    struct trace_job *jobs; /* By their submission. There is at least one. */
    struct shape **shapes;
    struct trace_tenant **tenants; /* By name. */
    size_t count, shape_count, tenant_count;
    size_t without_gpus; /* Jobs that were left out for that. */
    struct index index;
};

/* A time that names no zone is in `time_zone`. With `resumes`, a run that the log shows as evicted is a job too. */
bool trace_read(struct trace *trace, const char *path, const char *time_zone, bool resumes, struct error *err);
void trace_free(struct trace *trace);
