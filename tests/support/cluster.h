/* cluster.h: Kubernetes objects from a line of text, clusters in memory, and checks that name their case.
 * JSON is written with ' for ". Each `more` or `spec` is the inside of an object, and may be "".
 * Ownership: everything returned lives until cluster_teardown. Errors: any failure fails the test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "engine/offline.h"

#define GPU "nvidia.com/gpu"
#define START_MS INT64_C(1803902400000) /* 2027-03-01T12:00:00Z */

#define CLUSTER_TEST(test) cmocka_unit_test_teardown(test, cluster_teardown)
int cluster_teardown(void **state);

struct arena *test_arena(void);
const char *text_of(const char *format, ...) PRINTF_LIKE(1);
const char *text_taken(struct buf *buf); /* Frees the buffer. */
const char *requoted(const char *text);  /* With " for '. */
const cJSON *json_of(const char *format, ...) PRINTF_LIKE(1);
const char *json_shown(const cJSON *tree); /* Compact, with ' for ". */

void expect_number(const char *name, int64_t got, int64_t want);
void expect_text(const char *name, const char *got, const char *want);
void expect_part(const char *name, const char *got, const char *part); /* A NULL part expects a NULL text. */

const cJSON *a_namespace(const char *name, const char *labels);
const cJSON *a_budget(const char *name, const char *spec);
const cJSON *a_class(const char *name, const char *resource, const char *more);
const cJSON *a_node(const char *name, const char *labels, int gpus, const char *spec); /* Ready. */
const cJSON *a_pod(const char *namespace, const char *name, int gpus, const char *more);
const cJSON *a_pod_asking(const char *namespace, const char *name, const char *limits, const char *more);
const cJSON *a_release(const char *namespace, const char *name, const char *quotas);

/* NULL settings are the defaults. The policy is one file, or with NULL the shipped one. */
struct offline *a_cluster(const struct settings *settings, const char *file, const char *source);
void cluster_put(struct offline *cluster, const cJSON *object);
void cluster_remove(struct offline *cluster, const cJSON *object);

const struct verdict *cluster_review(struct offline *cluster, struct submission submission);
const struct verdict *cluster_create(struct offline *cluster, const cJSON *object);
const char *warnings_of(const struct verdict *verdict); /* One a line; NULL for none. */
void expect_admitted(const struct verdict *verdict);
void expect_refused(const struct verdict *verdict, const char *part);

const cJSON *cluster_status(struct offline *cluster, const char *kind, const char *name);
const char *cluster_used(struct offline *cluster, const char *tenant); /* As json_shown. */
/* Such as "True Cycle: its message". */
const char *cluster_condition(struct offline *cluster, const char *kind, const char *name, const char *type);
