#include "tests/support/cluster.h"

#include <inttypes.h>

struct owned {
    struct owned *next;
    struct settings settings;
    struct offline *cluster;
    struct verdict verdict;
};

static struct arena arena;
static struct owned *all_owned;

static struct owned *own(void) {
    struct owned *owned = ARENA_NEW(&arena, struct owned, 1);
    owned->next = all_owned;
    all_owned = owned;
    return owned;
}

int cluster_teardown(void **state) {
    (void)state;
    for (; all_owned; all_owned = all_owned->next) {
        offline_free(all_owned->cluster);
        verdict_free(&all_owned->verdict);
    }
    arena_free(&arena);
    return 0;
}

struct arena *test_arena(void) {
    return &arena;
}

const char *text_taken(struct buf *buf) {
    assert_false(buf->failed);
    const char *text = arena_strdup(&arena, buf_text(buf));
    buf_free(buf);
    return text;
}

const char *text_of(const char *format, ...) {
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    return text_taken(&text);
}

static const char *replaced(const char *text, char from, char to) {
    char *copy = arena_strdup(&arena, text);
    for (char *at = copy; (at = strchr(at, from));)
        *at = to;
    return copy;
}

const char *requoted(const char *text) {
    return replaced(text, '\'', '"');
}

const cJSON *json_of(const char *format, ...) {
    struct buf buf = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&buf, format, args);
    va_end(args);
    const char *text = requoted(text_taken(&buf));
    struct error err;
    const cJSON *tree = json_parse(&arena, text, strlen(text), &err);
    if (!tree)
        fail_msg("%s: %s", err.text, text);
    return tree;
}

const char *json_shown(const cJSON *tree) {
    struct buf text = {0};
    json_put_tree(&text, tree);
    return replaced(text_taken(&text), '"', '\'');
}

void expect_number(const char *name, int64_t got, int64_t want) {
    if (got != want)
        fail_msg("%s: got %" PRId64 ", want %" PRId64, name, got, want);
}

void expect_text(const char *name, const char *got, const char *want) {
    if (!str_eq(got, want))
        fail_msg("%s:\n got %s\nwant %s", name, str_or(got, "nothing"), str_or(want, "nothing"));
}

void expect_part(const char *name, const char *got, const char *part) {
    if (!got || !part || !strstr(got, part))
        expect_text(name, got, part);
}

static const char *comma(const char *more) {
    return *more ? "," : "";
}

const cJSON *a_namespace(const char *name, const char *labels) {
    return json_of("{'kind':'Namespace','metadata':{'name':'%s','labels':{%s}}}", name, labels);
}

const cJSON *a_budget(const char *name, const char *spec) {
    return json_of("{'kind':'GPUBudget','metadata':{'name':'%s'},'spec':{%s}}", name, spec);
}

const cJSON *a_class(const char *name, const char *resource, const char *more) {
    return json_of("{'kind':'GPUClass','metadata':{'name':'%s'},"
                   "'spec':{'source':{'devicePlugin':{'resourceName':'%s'}}%s%s}}",
                   name, resource, comma(more), more);
}

const cJSON *a_node(const char *name, const char *labels, int gpus, const char *spec) {
    return json_of("{'kind':'Node','metadata':{'name':'%s','labels':{%s}},'spec':{%s},"
                   "'status':{'allocatable':{'" GPU "':'%d'},'conditions':[{'type':'Ready','status':'True'}]}}",
                   name, labels, spec, gpus);
}

const cJSON *a_pod_asking(const char *namespace, const char *name, const char *limits, const char *more) {
    return json_of("{'kind':'Pod','metadata':{'namespace':'%s','name':'%s'},"
                   "'spec':{'containers':[{'resources':{'limits':{%s}}}]%s%s}}",
                   namespace, name, limits, comma(more), more);
}

const cJSON *a_pod(const char *namespace, const char *name, int gpus, const char *more) {
    return a_pod_asking(namespace, name, text_of("'" GPU "':'%d'", gpus), more);
}

const cJSON *a_release(const char *namespace, const char *name, const char *quotas) {
    return json_of("{'kind':'HelmRelease','metadata':{'namespace':'%s','name':'%s'},"
                   "'spec':{'values':{'resourceQuotas':{%s}}}}",
                   namespace, name, quotas);
}

struct offline *a_cluster(const struct settings *settings, const char *file, const char *source) {
    struct owned *owned = own();
    struct error err;
    owned->settings = settings ? *settings : settings_default();
    owned->cluster =
        offline_new(&owned->settings, (struct labels){&(struct label){file, source}, file != NULL}, START_MS, &err);
    if (!owned->cluster)
        fail_msg("%s", err.text);
    return owned->cluster;
}

void cluster_put(struct offline *cluster, const cJSON *object) {
    struct error err;
    if (!offline_put(cluster, object, &err))
        fail_msg("%s", err.text);
}

void cluster_remove(struct offline *cluster, const cJSON *object) {
    struct error err;
    if (!offline_remove(cluster, object, &err))
        fail_msg("%s", err.text);
}

const struct verdict *cluster_review(struct offline *cluster, struct submission submission) {
    struct verdict *verdict = &own()->verdict;
    struct error err;
    if (!offline_submit(cluster, &submission, verdict, &err))
        fail_msg("%s", err.text);
    return verdict;
}

const struct verdict *cluster_create(struct offline *cluster, const cJSON *object) {
    return cluster_review(cluster, (struct submission){.object = object});
}

const char *warnings_of(const struct verdict *verdict) {
    struct buf text = {0};
    for (size_t i = 0; i < verdict->warning_count; i++)
        buf_printf(&text, "%s%s", i ? "\n" : "", verdict->warnings[i]);
    return verdict->warning_count ? text_taken(&text) : NULL;
}

void expect_admitted(const struct verdict *verdict) {
    expect_number(str_or(verdict->message, "the code"), verdict_code(verdict), 200);
}

void expect_refused(const struct verdict *verdict, const char *part) {
    expect_part("the refusal", verdict->message, part);
    expect_number(part, verdict_code(verdict), 403);
}

const cJSON *cluster_status(struct offline *cluster, const char *kind, const char *name) {
    struct buf buf = {0};
    struct error err;
    if (!offline_status(cluster, kind, name, &buf, &err))
        fail_msg("%s", err.text);
    const char *text = text_taken(&buf);
    const cJSON *status = json_parse(&arena, text, strlen(text), NULL);
    assert_non_null(status);
    return status;
}

const char *cluster_used(struct offline *cluster, const char *tenant) {
    return json_shown(json_get(cluster_status(cluster, "GPUBudget", tenant), "used"));
}

const char *cluster_condition(struct offline *cluster, const char *kind, const char *name, const char *type) {
    const cJSON *item, *conditions = json_list(cluster_status(cluster, kind, name), "conditions");
    cJSON_ArrayForEach (item, conditions)
        if (str_eq(json_text(item, "type"), type))
            return text_of("%s %s: %s", json_text(item, "status"), json_text(item, "reason"),
                           json_text(item, "message"));
    return "absent";
}
