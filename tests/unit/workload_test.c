#include "codec/workload.h"
#include "engine/engine.h"
#include "lua/workloads.h"
#include "tests/support/cluster.h"

#define POD(more) "{'spec':{'containers':[{'resources':{'limits':{'" GPU "':'1'}}}]" more "}}"
#define TEMPLATE "'template':" POD("")

static const cJSON *a_workload(const char *kind, const char *spec) {
    return json_of("{'kind':'%s','metadata':{'namespace':'vision','name':'web','uid':'u'},'spec':{%s}}", kind, spec);
}

static struct policy *shipped;

static struct workload decoded(const char *kind, const char *spec, struct arena *arena) {
    struct workload workload;
    assert_true(workloads_decode(policy_workloads(shipped),
                                 &(struct workload_question){.object = a_workload(kind, spec)}, arena, &workload));
    return workload;
}

static void each_kind_gives_the_pods_that_it_runs_at_once(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"Deployment", TEMPLATE, "=1 +1-0"},
        {"Deployment", "'replicas':10," TEMPLATE, "=10 +3-2"},
        {"Deployment", "'replicas':5,'strategy':{'rollingUpdate':{'maxSurge':'50%','maxUnavailable':'50%'}}," TEMPLATE,
         "=5 +3-2"},
        {"Deployment", "'replicas':2,'strategy':{'rollingUpdate':{'maxSurge':0}}," TEMPLATE, "=2 +0-1"},
        {"Deployment", "'replicas':2,'strategy':{'type':'Recreate'}," TEMPLATE, "=2 "},
        {"StatefulSet", "'replicas':0," TEMPLATE, "=0 "},
        {"StatefulSet", "'replicas':-1," TEMPLATE, "=1 spec.replicas is not a whole number from 0 to 2147483647"},
        {"ReplicaSet", "", "a pod template has no spec"},
        {"Job", "'completions':9," TEMPLATE, "=1 "},
        {"Job", "'parallelism':8,'completions':3," TEMPLATE, "=3 "},
        {"Job", "'parallelism':8,'suspend':true," TEMPLATE, "=8 suspended"},
        {"CronJob", "'jobTemplate':{'spec':{'parallelism':2," TEMPLATE "}}", "=2 "},
        {"VirtualMachine", "'running':true,'template':{'spec':{}}", "=1 "},
        {"VirtualMachine", "'runStrategy':'Manual','template':{'spec':{}}", "=1 suspended"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct workload workload;
        struct buf text = {0};
        assert_true(workload_decode(a_workload(cases[i][0], cases[i][1]), test_arena(), &workload));
        for (size_t j = 0; j < workload.group_count; j++)
            buf_printf(&text, "%s=%d ", workload.groups[j].role, (int)workload.groups[j].count);
        if (workload.rolls)
            buf_printf(&text, "+%d-%d", (int)workload.surge, (int)workload.unavailable);
        buf_puts(&text, workload.suspended ? "suspended" : str_or(workload.flaw, ""));
        expect_text(cases[i][1], text_taken(&text), cases[i][2]);
    }
}

static void a_pod_or_its_claim_is_traced_to_its_workload(void **state) {
    (void)state;
    static const struct {
        const char *kind, *owner_kind, *owner, *labels;
        bool made;
    } cases[] = {
        {"Deployment", "ReplicaSet", "web-7d", "'pod-template-hash':'7d'", true},
        {"Deployment", "ReplicaSet", "web-api-7d", "'pod-template-hash':'7d'", false},
        {"Deployment", "StatefulSet", "web", "", false},
        {"Deployment", "Pod", "web-7d-abcde", "", true},
        {"StatefulSet", "Pod", "web-api-0", "", false},
        {"CronJob", "Job", "web-29123456", "", true},
        {"CronJob", "Job", "web-2", "", false},
        {"JobSet", "Job", "web-a-0", "'jobset.sigs.k8s.io/jobset-name':'web'", true},
        {"JobSet", "Job", "web-a-big", "", false},
        {"LeaderWorkerSet", "StatefulSet", "web-3", "", true},
        {"LeaderWorkerSet", "StatefulSet", "web-db", "", false},
        {"SparkApplication", "Pod", "web-driver", "", true},
        {"Notebook", "StatefulSet", "web", "'notebook-name':'web'", true},
        {"VirtualMachine", "VirtualMachineInstance", "web", "", true},
        {"RayJob", "RayCluster", "web-raycluster-abcde", "", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct workload workload = decoded(cases[i].kind, TEMPLATE ",'replicatedJobs':[{'name':'a'}]", test_arena());
        const cJSON *pod =
            json_of("{'metadata':{'labels':{%s},'ownerReferences':[{'controller':true,'kind':'%s','name':'%s'}]}}",
                    cases[i].labels, cases[i].owner_kind, cases[i].owner);
        expect_number(cases[i].owner, workload_made(&workload, workload_makers(pod)), cases[i].made);
    }
}

#define LONG "a-name-of-fifty-characters-that-leaves-little-room"
#define INDEXED "'completionMode':'Indexed'," TEMPLATE
#define RAY "'headGroupSpec':{" TEMPLATE "},'workerGroupSpecs':[{'groupName':'gpu'," TEMPLATE "}]"

static void a_claim_is_traced_by_the_name_that_its_pod_was_given(void **state) {
    (void)state;
    static const struct {
        const char *kind, *name, *spec, *pod;
        bool made;
    } cases[] = {
        {"Job", "web", TEMPLATE, "web-abcde", true},
        {"Job", "web", TEMPLATE, "web-12-abcde", false},
        {"Job", "web", INDEXED, "web-12-abcde", true},
        {"Job", "web", INDEXED, "web-abcde", false},
        {"Job", LONG "-and-then-some", INDEXED, LONG "-and-12-abcde", true},
        {"Job", LONG "-and-then-some", TEMPLATE, LONG "-and-theabcde", true},
        {"CronJob", "web", "'jobTemplate':{'spec':{" INDEXED "}}", "web-29123456-0-abcde", true},
        {"Deployment", LONG, TEMPLATE, LONG "-7d9f8c6abcde", true},
        {"Deployment", LONG "s", TEMPLATE, LONG "-7d9f8c6abcde", false},
        {"JobSet", "web", "'replicatedJobs':[{'name':'a-b','template':{'spec':{" TEMPLATE "}}}]", "web-a-b-0-1-abcde",
         true},
        {"PyTorchJob", "web", "'pytorchReplicaSpecs':{'Worker':{" TEMPLATE "}}", "web-worker-3", true},
        {"RayCluster", "web", RAY, "web-head-abcde", true},
        {"RayCluster", "web", RAY, "web-api-head-abcde", false},
        {"RayJob", "web", "'rayClusterSpec':{" RAY "}", "web-fghij-gpu-worker-abcde", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct arena arena = {0};
        struct workload workload = decoded(cases[i].kind, cases[i].spec, &arena);
        workload.name = cases[i].name;
        expect_number(cases[i].pod, workload_made(&workload, (struct makers){.pod = cases[i].pod}), cases[i].made);
        arena_free(&arena);
    }
}

static void ignore(struct review *review, struct instant now) {
    (void)review;
    (void)now;
}

static void advice_warns_of_what_will_not_fit_and_leaves_the_use_alone(void **state) {
    (void)state;
    static const struct {
        const char *budget, *old, *now, *warning;
    } cases[] = {
        {"", NULL, "'replicas':3," TEMPLATE, NULL},
        {"", NULL, "'replicas':2000000000," TEMPLATE,
         "3 of 2000000000 pods of StatefulSet web fit: budget nvidia.com/gpu of tenant vision is 4, 1 is in use and "
         "each needs 1. The rest will not start until there is room."},
        {"", "'replicas':2," TEMPLATE, "'replicas':3," TEMPLATE, NULL},
        {"", "'replicas':2," TEMPLATE, "'replicas':4," TEMPLATE, "3 of 4 pods"},
        {"", "'replicas':9," TEMPLATE, "'replicas':8," TEMPLATE, NULL},
        {"", "'replicas':9,'template':" POD(",'hostname':'a'"), "'replicas':9," TEMPLATE, "3 of 9 pods"},
        {"", NULL, "'replicas':9,'template':" POD(",'schedulingGates':[{'name':'queue'}]"), NULL},
        {",'enforcement':'Warn'", NULL, "'replicas':9," TEMPLATE, "The rest will run over budget."},
        {",'enforcement':'Audit'", NULL, "'replicas':9," TEMPLATE, NULL},
        {",'hours':{'period':'Day','limits':{'" GPU "':0}}", "'replicas':2," TEMPLATE, "'replicas':3," TEMPLATE,
         "new pods of StatefulSet web will not start: "},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = a_cluster(NULL, NULL, NULL);
        cluster_put(cluster, a_namespace("vision", ""));
        cluster_put(cluster, a_budget("vision", text_of("'limits':{'" GPU "':4}%s", cases[i].budget)));
        for (int j = 0; j < 3; j++)
            cluster_put(cluster,
                        json_of("{'kind':'Pod','metadata':{'namespace':'vision','name':'p%d','ownerReferences':"
                                "[{'controller':true,'kind':'StatefulSet','name':'%s'}]},%s",
                                j, j ? "web" : "other", &POD("")[1]));
        expect_text("before", cluster_used(cluster, "vision"), "{'" GPU "':'3'}");
        struct review review = {"vision", "web", a_workload("StatefulSet", cases[i].now),
                                cases[i].old ? a_workload("StatefulSet", cases[i].old) : NULL, .done = ignore};
        review.route = route_of(KIND_COUNT);
        engine_review(offline_engine(cluster), &review, (struct instant){1, START_MS});
        assert_int_equal(review.verdict.outcome, OUTCOME_ADMITTED);
        expect_part(cases[i].now, warnings_of(&review.verdict), cases[i].warning);
        verdict_free(&review.verdict);
        expect_text("after", cluster_used(cluster, "vision"), "{'" GPU "':'3'}");
        cluster_teardown(NULL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(each_kind_gives_the_pods_that_it_runs_at_once),
        CLUSTER_TEST(a_pod_or_its_claim_is_traced_to_its_workload),
        CLUSTER_TEST(a_claim_is_traced_by_the_name_that_its_pod_was_given),
        CLUSTER_TEST(advice_warns_of_what_will_not_fit_and_leaves_the_use_alone),
    };
    shipped = policy_load(&(struct policy_source){0}, NULL);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    policy_free(shipped);
    return failed;
}
