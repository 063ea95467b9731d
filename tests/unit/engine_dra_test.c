/* Budgets on ResourceClaims. DeviceClasses a and b have the GPUClasses ga (weight 1) and gb (weight 3). */
#include "codec/resource_claim.h"
#include "engine/engine.h"
#include "metering/metering.h"
#include "tests/support/claims.h"

#define A "a.nvidia.com"
#define B "b.nvidia.com"
#define KEY(class) class ".deviceclass.resource.k8s.io/devices"
#define EXACT(name, class, more) "{'name':'" name "','exactly':{'deviceClassName':'" class "'" more "}}"
#define CHOICE(class, count) "{'name':'x','deviceClassName':'" class "','count':" #count "}"
#define FIRST(choices) "{'name':'r','firstAvailable':[" choices "]}"
#define ALL ",'allocationMode':'All'"
#define ROOMY "'limits':{'" KEY(A) "':999,'" KEY(B) "':999,'ga':999,'gb':999,'total':999,'" GPU "':999}"
#define SCHEDULERS EXACT("container-0-request-0", A, ",'count':2")

static const cJSON *a_device_class(const char *name, const char *spec) {
    return json_of("{'kind':'DeviceClass','metadata':{'name':'%s'},'spec':{%s}}", name, spec);
}

static const cJSON *a_dra_class(const char *name, const char *device_class, int weight) {
    return json_of(
        "{'kind':'GPUClass','metadata':{'name':'%s'},'spec':{'weight':%d,'source':{'dra':{'deviceClassName':'%s'}}}}",
        name, weight, device_class);
}

static const cJSON *claim_at(const char *version, const char *name, const char *requests) {
    return json_of(
        "{%s'kind':'ResourceClaim','metadata':{'namespace':'vision','name':'%s'},'spec':{'devices':{'requests':[%s]}}}",
        version ? text_of("'apiVersion':'resource.k8s.io/%s',", version) : "", name, requests);
}

static const cJSON *a_resource_claim(const char *name, const char *requests) {
    return claim_at("v1", name, requests);
}

static const cJSON *a_template(const char *name, const char *requests) {
    return json_of("{'kind':'ResourceClaimTemplate','metadata':{'namespace':'vision','name':'%s'},'spec':{'spec':{'"
                   "devices':{'requests':[%s]}}}}",
                   name, requests);
}

static const cJSON *pod_with(const char *limits, const char *entries) {
    return a_pod_asking("vision", "p", limits, text_of("'resourceClaims':[%s]", entries));
}

static struct offline *lab_under(const struct settings *settings, const char *budget) {
    struct offline *cluster = a_cluster(settings, NULL, NULL);
    cluster_put(cluster, a_device_class(A, "'extendedResourceName':'" GPU "'"));
    cluster_put(cluster, a_device_class(B, ""));
    cluster_put(cluster, a_dra_class("ga", A, 1));
    cluster_put(cluster, a_dra_class("gb", B, 3));
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(cluster, a_budget("vision", budget));
    return cluster;
}

static struct offline *lab(const char *budget) {
    return lab_under(NULL, budget);
}

/* The keys of a and b, the total, and nvidia.com/gpu. */
static const char *use_of(struct offline *cluster) {
    const cJSON *used = json_get(cluster_status(cluster, "GPUBudget", "vision"), "used");
    const char *a = json_get(used, KEY(A))->valuestring, *b = json_get(used, KEY(B))->valuestring;
    expect_text("ga", json_text(used, "ga"), a);
    expect_text("gb", json_text(used, "gb"), b);
    return text_of("%s %s %s %s", a, b, json_text(used, "total"), json_get(used, GPU)->valuestring);
}

static void a_claim_costs_the_sum_of_its_requests_dearest_alternatives(void **state) {
    (void)state;
    static const struct {
        const char *name, *version, *requests, *use;
    } cases[] = {
        {"no count is one", "v1", EXACT("r", A, ""), "1 0 1 1"},
        {"two classes", "v1", EXACT("r", A, ",'count':2") "," EXACT("s", B, ""), "2 1 5 2"},
        {"one class twice", "v1beta2", EXACT("r", B, ",'count':'2'") "," EXACT("s", B, ""), "0 3 9 0"},
        {"all", "v1", EXACT("r", B, ALL), "0 32 96 0"},
        {"an unknown mode", "v1", EXACT("r", A, ",'allocationMode':'Some','count':1"), "32 0 32 32"},
        {"alternatives", "v1", FIRST(CHOICE(A, 2) "," CHOICE(B, 1) "," CHOICE(A, 4)), "4 1 4 4"},
        {"alternatives twice, and an exact one", "v1",
         FIRST(CHOICE(A, 2) "," CHOICE(B, 1)) "," EXACT("e", A, "") "," FIRST(CHOICE(A, 5) "," CHOICE(B, 1)),
         "8 2 9 8"},
        {"admin access and a share", "v1",
         EXACT("r", A, ALL ",'adminAccess':true") "," EXACT("s", B, ",'capacity':{'requests':{'memory':'10Gi'}}"),
         "0 1 3 0"},
        {"v1beta1", "v1beta1", CHOICE(A, 2), "2 0 2 2"},
        {"v1beta1 alternatives", "v1beta1", "{'name':'r','deviceClassName':'','firstAvailable':[" CHOICE(B, 2) "]}",
         "0 2 6 0"},
        {"v1beta1 has no exactly", "v1beta1", EXACT("r", A, ""), "0 0 0 0"},
        {"v1 has no flat request", "v1", CHOICE(A, 2), "0 0 0 0"},
        {"a list's item, flat", NULL, CHOICE(A, 2), "2 0 2 2"},
        {"a list's item, nested", NULL, EXACT("r", A, ""), "1 0 1 1"},
        {"only some names are the scheduler's", "v1", SCHEDULERS "," EXACT("container-0-request-", A, ""), "3 0 3 3"},
        {"a class with no GPUClass weighs 1", "v1", EXACT("r", "c.nvidia.com", ""), "0 0 1 0"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = lab(ROOMY);
        const cJSON *claim = claim_at(cases[i].version, "c", cases[i].requests);
        expect_admitted(cluster_create(cluster, claim));
        expect_text(cases[i].name, use_of(cluster), cases[i].use);
        cluster_remove(cluster, claim);
        expect_text(cases[i].name, use_of(cluster), "0 0 0 0");
    }
}

static void a_refusal_names_the_dearest_alternative_the_holders_and_what_is_left(void **state) {
    (void)state;
    struct offline *cluster = lab("'limits':{'total':7}");
    cluster_put(cluster, a_resource_claim("warm", EXACT("r", A, ",'count':3")));
    expect_text(
        "refusal", cluster_create(cluster, a_resource_claim("c", FIRST(CHOICE(A, 3) "," CHOICE(B, 2))))->message,
        "exceeded quota: 2 of GPUClass gb refused: budget total of tenant vision is 7 and 3 is in use.\n"
        "This request would add 6. In this namespace: ResourceClaim warm holds 3. 1 would fit now; ga has 4 left.");
}

static void a_device_class_that_does_not_exist_is_limited_by_its_key(void **state) {
    (void)state;
    struct offline *cluster = lab("'limits':{'" KEY("c.nvidia.com") "':1}");
    expect_refused(cluster_create(cluster, a_resource_claim("c", EXACT("r", "c.nvidia.com", ",'count':2"))),
                   "2 of DeviceClass c.nvidia.com refused");
}

static void a_price_that_overflows_exceeds_every_limit(void **state) {
    (void)state;
    struct offline *cluster = lab("'limits':{'total':'9000T'}");
    expect_refused(
        cluster_create(cluster,
                       a_resource_claim("c", EXACT("r", B, ",'count':9223372036854775807") "," EXACT("s", B, ""))),
        "exceeded quota");
    expect_refused(cluster_create(cluster, a_resource_claim("c", EXACT("r", B, ",'count':4000000000000000"))),
                   "exceeded quota");
}

static void a_claim_for_all_is_told_that_it_counts_32_either_way(void **state) {
    (void)state;
    const cJSON *claim = a_resource_claim("c", EXACT("gpus", A, ALL));
    expect_refused(cluster_create(lab("'limits':{'ga':31}"), claim),
                   "\nrequest gpus has no exact count, so it counts 32 devices");
    expect_part("warning", warnings_of(cluster_create(lab("'limits':{'ga':32}"), claim)), "it counts 32 devices");
}

static void a_request_of_an_unknown_shape_is_free_with_a_warning(void **state) {
    (void)state;
    struct offline *cluster = lab(ROOMY);
    expect_part(
        "warning",
        warnings_of(cluster_create(cluster, a_resource_claim("c", EXACT("r", A, "") ",{'name':'odd','someOf':{}}"))),
        "request odd names no DeviceClass");
    expect_text("use", use_of(cluster), "1 0 1 1");
}

static void a_claim_for_other_devices_is_counted_but_not_judged(void **state) {
    (void)state;
    struct offline *cluster = lab("'limits':{'" KEY("nic.example.com") "':1}");
    expect_admitted(cluster_create(cluster, a_resource_claim("c", EXACT("r", "nic.example.com", ",'count':2"))));
    expect_part("use", cluster_used(cluster, "vision"), "'2'");
    expect_part("condition", cluster_condition(cluster, "GPUBudget", "vision", "Misconfigured"),
                "outside the chart's dra.deviceClassSuffixes");
}

static const cJSON *bound_pod(const char *limits, const char *status) {
    return json_of("{'kind':'Pod','metadata':{'namespace':'vision','name':'p'},'spec':{'nodeName':'n','containers':[{'"
                   "resources':{'limits':{%s}}}]},'status':{%s}}",
                   limits, status);
}

static void a_pod_pays_for_an_extended_resource_until_its_node_serves_the_name(void **state) {
    (void)state;
    struct offline *cluster = lab(ROOMY);
    expect_admitted(cluster_create(cluster, a_pod("vision", "p", 2, "")));
    expect_text("pending", use_of(cluster), "2 0 2 2");
    cluster_put(cluster, bound_pod("'" GPU "':2", "'extendedResourceClaimStatus':{'resourceClaimName':'c'}"));
    expect_text("through DRA", use_of(cluster), "2 0 2 2");
    cluster_put(cluster, bound_pod("'" GPU "':2", ""));
    expect_text("through a device plugin", use_of(cluster), "0 0 2 2");
}

static void the_total_takes_the_larger_of_a_backed_names_two_prices(void **state) {
    (void)state;
    struct offline *cluster = lab(ROOMY);
    cluster_put(cluster, a_class("plugin", GPU, "'weight':2"));
    cluster_put(cluster, a_pod("vision", "p", 2, ""));
    expect_text("the plugin's is larger", use_of(cluster), "2 0 4 2");
    cluster_put(cluster, a_device_class(B, "'extendedResourceName':'" GPU "'"));
    expect_text("the newer DeviceClass backs it", use_of(cluster), "0 2 6 2");
    cluster_remove(cluster, a_device_class(B, ""));
    expect_text("and then the older again", use_of(cluster), "2 0 4 2");
}

static void of_device_classes_of_one_age_the_first_by_name_backs(void **state) {
    (void)state;
    struct device_class second = {"b", 5, .extended_resource = GPU}, first = {"a", 5, .extended_resource = GPU};
    expect_text("backing",
                device_classes_backing((struct device_classes){(struct device_class *[]){&second, &first}, 2}, GPU),
                "a");
}

static void the_implicit_resource_name_is_guarded(void **state) {
    (void)state;
    expect_refused(cluster_create(lab("'limits':{'gb':1}"),
                                  a_pod_asking("vision", "p", "'deviceclass.resource.kubernetes.io/" B "':2", "")),
                   "2 of GPUClass gb refused");
}

static void only_the_scheduler_makes_a_free_claim_and_no_other_pod_uses_it(void **state) {
    (void)state;
    struct offline *cluster = lab("'limits':{'total':0}");
    const cJSON *claim = a_resource_claim("c", SCHEDULERS);
    expect_refused(cluster_create(cluster, claim), "rename the requests");
    expect_admitted(cluster_review(
        cluster, (struct submission){claim, .user_info = json_of("{'username':'system:kube-scheduler'}")}));
    expect_text("use", cluster_used(cluster, "vision"), "{'total':'0'}");
    expect_refused(cluster_create(cluster, pod_with("", "{'resourceClaimName':'c'}")),
                   "ResourceClaim c was made by the scheduler");
    cluster_put(cluster, a_resource_claim("c", EXACT("r", A, "")));
    expect_admitted(cluster_create(cluster, pod_with("", "{'resourceClaimName':'c'}")));
}

static void no_one_else_gives_the_schedulers_claim_another_owner(void **state) {
    (void)state;
    struct offline *cluster = lab("'limits':{'total':0}");
    const cJSON *bare = a_resource_claim("c", SCHEDULERS), *plain = a_resource_claim("d", EXACT("r", A, ""));
    const cJSON *owned = merged(bare, "{'metadata':{'ownerReferences':[{'uid':'payer'}]}}");
    expect_refused(
        cluster_review(cluster, (struct submission){merged(bare, "{'metadata':{'ownerReferences':[{'uid':'heir'}]}}"),
                                                    .old_object = owned}),
        "made by the scheduler");
    expect_admitted(cluster_review(
        cluster, (struct submission){merged(owned, "{'metadata':{'labels':{'a':'b'}}}"), .old_object = owned}));
    expect_admitted(cluster_review(cluster, (struct submission){bare, .old_object = owned}));
    expect_admitted(
        cluster_review(cluster, (struct submission){merged(plain, "{'metadata':{'ownerReferences':[{'uid':'heir'}]}}"),
                                                    .old_object = plain}));
}

static void the_schedulers_names_mean_nothing_for_other_devices(void **state) {
    (void)state;
    struct offline *cluster = lab("");
    expect_admitted(
        cluster_create(cluster, a_resource_claim("c", EXACT("container-0-request-0", "nic.example.com", ""))));
    expect_admitted(cluster_create(cluster, pod_with("", "{'resourceClaimName':'c'}")));
}

static void thirty_two_like_requests_fit_one_hold(void **state) {
    (void)state;
    struct offline *cluster = lab(ROOMY);
    const char *one = FIRST(CHOICE(A, 2) "," CHOICE(B, 1) "," CHOICE("mig-1g.10gb.nvidia.com", 7)), *requests = one;
    for (int i = 1; i < 32; i++)
        requests = text_of("%s,%s", requests, one);
    expect_admitted(cluster_create(cluster, a_resource_claim("c", requests)));
    expect_text("use", use_of(cluster), "64 32 224 64");
}

static void held_units_stay_guarded_unless_a_driver_could_serve_the_pod(void **state) {
    (void)state;
    struct offline *cluster = lab("");
    cluster_put(cluster, a_class("plugin", GPU, "'nodeSelector':{'pool':'old'}"));
    cluster_put(cluster, a_node("n", "'pool':'old'", 4, ""));
    expect_admitted(cluster_create(cluster, a_claim("GPUClaim", "vision", "held", "plugin", 4, "")));
    expect_refused(cluster_create(cluster, a_pod("vision", "p", 1, "")), "held");
    cluster_put(cluster,
                json_of("{'kind':'ResourceSlice','metadata':{'name':'s'},'spec':{'driver':'d','pool':{'name':'p'}}}"));
    expect_refused(cluster_create(cluster, a_pod("vision", "p", 1, "'nodeSelector':{'pool':'old'}")), "held");
    expect_refused(
        cluster_create(cluster, a_pod_asking("vision", "p", "'" GPU "':1,'deviceclass.resource.kubernetes.io/nic':1",
                                             "'nodeSelector':{'pool':'old'}")),
        "held");
    expect_admitted(cluster_create(cluster, a_pod("vision", "p", 1, "")));
}

static void a_pod_is_warned_of_the_first_template_that_will_not_fit(void **state) {
    (void)state;
#define BOTH \
    "{'resourceClaimTemplateName':'gone'},{'resourceClaimTemplateName':'one'},{'resourceClaimTemplateName':'two'}"
#define FULL "1 of GPUClass ga refused: budget ga of tenant vision is 4 and 4 is in use."
    static const struct {
        const char *name, *budget, *limits, *entries, *warning;
    } cases[] = {
        {"the second", "'limits':{'ga':4}", "", BOTH,
         "the ResourceClaim from template two would be refused and this pod would stay Pending: exceeded quota: " FULL},
        {"on top of the pod's own", "'limits':{'ga':4}", "'" GPU "':1", BOTH,
         "the ResourceClaim from template one would be refused and this pod would stay Pending: exceeded quota: " FULL},
        {"both fit", "'limits':{'ga':5}", "", BOTH, NULL},
        {"under Warn", "'enforcement':'Warn','limits':{'ga':4}", "", BOTH,
         "the ResourceClaim from template two would exceed a budget: 1 of GPUClass ga would be refused: budget ga of "
         "tenant vision is 4 and 4 is in use."},
        {"under Audit", "'enforcement':'Audit','limits':{'ga':4}", "", BOTH, NULL},
        {"reserved names", "'limits':{'ga':4}", "", "{'resourceClaimTemplateName':'odd'}",
         "the ResourceClaim from template odd would be refused and this pod would stay Pending: only the scheduler may "
         "name all of a claim's requests container-N-request-M; rename the requests"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = lab(cases[i].budget);
        cluster_put(cluster, a_resource_claim("warm", EXACT("r", A, ",'count':3")));
        cluster_put(cluster, a_template("one", EXACT("r", A, "")));
        cluster_put(cluster, a_template("two", EXACT("r", A, "")));
        cluster_put(cluster, a_template("odd", SCHEDULERS));
        const struct verdict *verdict = cluster_create(cluster, pod_with(cases[i].limits, cases[i].entries));
        expect_admitted(verdict);
        expect_number(cases[i].name, (int64_t)verdict->warning_count, cases[i].warning != NULL);
        expect_text(cases[i].name, verdict->warnings[0], cases[i].warning);
        expect_text(cases[i].name, cluster_used(cluster, "vision"), *cases[i].limits ? "{'ga':'4'}" : "{'ga':'3'}");
    }
}

static void the_charts_enforcement_caps_every_refusal_of_a_claim(void **state) {
    (void)state;
    static struct settings settings;
    settings = settings_default();
    settings.enforcement = ENFORCE_WARN;
    struct offline *cluster = lab_under(&settings, "'limits':{'total':0}");
    expect_part("budget", warnings_of(cluster_create(cluster, a_resource_claim("c", EXACT("r", A, "")))),
                "would be refused");
    expect_part("names", warnings_of(cluster_create(cluster, a_resource_claim("d", SCHEDULERS))),
                "rename the requests");
}

static void admission_lua_sees_a_claims_kind_and_charge(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(
        NULL, "admission.lua",
        "return { review = function(r) return 'refuse', r.kind .. ' ' .. r.charge.total .. ' ' .. r.charge['" KEY(
            B) "'] end }");
    cluster_put(cluster, a_device_class(B, ""));
    cluster_put(cluster, a_dra_class("gb", B, 3));
    cluster_put(cluster, a_namespace("vision", ""));
    expect_refused(cluster_create(cluster, a_resource_claim("c", EXACT("r", B, ",'count':2"))), "ResourceClaim 6 2");
}

static void a_misspelt_device_class_is_reported_with_the_nearest_name(void **state) {
    (void)state;
    struct offline *cluster = lab("'limits':{'" KEY("aa.nvidia.com") "':1}");
    expect_part("condition", cluster_condition(cluster, "GPUBudget", "vision", "Misconfigured"),
                "DeviceClass aa.nvidia.com does not exist; did you mean a.nvidia.com?");
    expect_part("warning", warnings_of(cluster_create(cluster, a_dra_class("nic", "nic.example.com", 1))),
                "outside the chart's dra.deviceClassSuffixes");
}

static void a_holds_facts_keep_the_alternatives_apart(void **state) {
    (void)state;
    struct resource_claim claim;
    struct facts parsed;
    struct buf text = {0}, again = {0};
    assert_true(resource_claim_decode(
        a_resource_claim("c", EXACT("r", A, "") "," FIRST(CHOICE(A, 2) "," CHOICE(B, 1)) "," EXACT("s", A, "")),
        test_arena(), &claim));
    facts_format(&claim.facts, 1024, &text);
    assert_true(facts_parse(buf_text(&text), test_arena(), &parsed, NULL));
    facts_format(&parsed, 1024, &again);
    expect_text("written", text_taken(&text), "@request0:" A "=2 @request1:" A "=2 @request1:" B "=1");
    expect_text("read back", text_taken(&again), "@request0:" A "=2 @request1:" A "=2 @request1:" B "=1");
}

static void a_claim_is_not_judged_while_its_kind_seems_absent(void **state) {
    (void)state;
    struct offline *cluster = lab(ROOMY);
    const cJSON *claim = a_resource_claim("c", EXACT("r", A, ""));
    cluster_set_source(engine_cluster(offline_engine(cluster)), KIND_RESOURCE_CLAIM, false, NULL);
    const struct verdict *verdict = cluster_create(cluster, claim);
    assert_int_equal(verdict_code(verdict), 429);
    expect_part("cause", verdict->message, "does not serve this kind yet");
    assert_int_equal(verdict_code(cluster_create(cluster, a_pod("vision", "p", 1, ""))), 200);
    cluster_set_source(engine_cluster(offline_engine(cluster)), KIND_RESOURCE_CLAIM, true, NULL);
    expect_admitted(cluster_create(cluster, claim));
}

#define GIVEN(request, more) "{'request':'" request "','driver':'d','pool':'p','device':'gpu'" more "}"
#define SHARE(memory, cores) GIVEN("r", ",'consumedCapacity':{'memory':'" memory "','cores':'" cores "'}")

static const cJSON *allocated(const cJSON *claim, const char *results) {
    return merged(claim, "{'status':{'allocation':{'devices':{'results':[%s]}}}}", results);
}

static const cJSON *a_shareable_gpu(void) {
    return json_of("{'kind':'ResourceSlice','metadata':{'name':'s'},'spec':{'driver':'d','pool':{'name':'p'},'devices':"
                   "[{'name':'gpu','allowMultipleAllocations':true,'capacity':{'memory':{'value':'40Gi'},'cores':{'"
                   "value':'100'}}}]}}");
}

static void add_seconds(void *sums, const struct usage_row *row) {
    static const char *const keys[] = {"ga", "gb", "total"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        ((int *)sums)[i] += str_eq(row->key, keys[i]) ? (int)(row->milli_seconds / MILLI) : 0;
}

/* The GPU-seconds of ga, gb and the total, that long after the start. */
static const char *metered_after(struct offline *cluster, int64_t seconds) {
    int sums[3] = {0};
    offline_set_time(cluster, START_MS + seconds * SECOND_MS);
    cluster_used(cluster, "vision");
    assert_true(meters_each_usage(engine_meters(offline_engine(cluster)), add_seconds, sums));
    return text_of("%d %d %d", sums[0], sums[1], sums[2]);
}

static void a_claim_is_metered_at_what_it_was_given_and_charged_the_most(void **state) {
    (void)state;
    static const struct {
        const char *name, *version, *requests, *results, *seconds;
    } cases[] = {
        {"all", "v1", EXACT("r", B, ALL), GIVEN("r", "") "," GIVEN("r", ""), "0 2000 6000"},
        {"all of none", "v1", EXACT("r", B, ALL), "", "0 0 0"},
        {"v1beta1", "v1beta1", "{'name':'r','deviceClassName':'" A "'" ALL "}", GIVEN("r", ""), "1000 0 1000"},
        {"the chosen alternative", "v1", FIRST("{'name':'xl','deviceClassName':'" B "','count':4}," CHOICE(A, 1)),
         GIVEN("r/x", ""), "1000 0 1000"},
        {"admin access beside a device", "v1", EXACT("rr", B, ALL ",'adminAccess':true") "," EXACT("r", A, ""),
         GIVEN("rr", ",'adminAccess':true") "," GIVEN("r", ""), "1000 0 1000"},
        {"a share by its memory", "v1", EXACT("r", B, ""), SHARE("10Gi", "5"), "0 250 750"},
        {"a share by its cores", "v1", EXACT("r", A, ""), SHARE("10Gi", "50"), "500 0 500"},
        {"a share is never free", "v1", EXACT("r", A, ""), SHARE("0", "0"), "1 0 1"},
        {"a share is at most its device", "v1", EXACT("r", A, ""), SHARE("80Gi", "5"), "1000 0 1000"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = lab(ROOMY);
        const cJSON *claim = claim_at(cases[i].version, "c", cases[i].requests);
        cluster_put(cluster, a_shareable_gpu());
        cluster_put(cluster, claim);
        const char *charged = use_of(cluster);
        cluster_put(cluster, allocated(claim, cases[i].results));
        expect_text(cases[i].name, use_of(cluster), charged);
        expect_text(cases[i].name, metered_after(cluster, 1000), cases[i].seconds);
        cluster_put(cluster, claim);
        expect_text(cases[i].name, metered_after(cluster, 2000), cases[i].seconds);
    }
}

static void a_share_is_a_whole_device_until_a_slice_has_told_its_size(void **state) {
    (void)state;
    struct offline *cluster = lab(ROOMY);
    cluster_put(cluster, allocated(a_resource_claim("c", EXACT("r", A, "")), SHARE("10Gi", "5")));
    expect_text("no slice", metered_after(cluster, 100), "100 0 100");
    cluster_put(cluster, a_shareable_gpu());
    expect_text("its slice", metered_after(cluster, 200), "125 0 125");
    cluster_remove(cluster, a_shareable_gpu());
    expect_text("the slice has gone", metered_after(cluster, 300), "150 0 150");
}

static void a_gap_in_the_metering_of_a_share_waits_for_the_slices(void **state) {
    (void)state;
    struct offline *cluster = lab(ROOMY);
    struct engine *engine = offline_engine(cluster);
    cluster_set_cache(engine_cluster(engine), KIND_RESOURCE_CLAIM, false, 0);
    cluster_set_cache(engine_cluster(engine), KIND_SLICE, false, 0);
    cluster_put(cluster, allocated(a_resource_claim("c", EXACT("r", A, "")), SHARE("10Gi", "5")));
    engine_step(engine, (struct instant){.unix_ms = START_MS});
    offline_set_time(cluster, START_MS + (int64_t)100 * SECOND_MS);
    cluster_set_cache(engine_cluster(engine), KIND_RESOURCE_CLAIM, true, 0);
    engine_step(engine, (struct instant){.unix_ms = START_MS + (int64_t)100 * SECOND_MS});
    cluster_put(cluster, a_shareable_gpu());
    cluster_set_cache(engine_cluster(engine), KIND_SLICE, true, 0);
    expect_text("metered", metered_after(cluster, 100), "25 0 25");
}

static const cJSON *selecting(const char *name, const char *expression) {
    return a_device_class(name, text_of("'selectors':[{'cel':{'expression':'%s'}}]", expression));
}

static void a_claim_counts_on_the_other_device_classes_that_select_its_devices(void **state) {
    (void)state;
#define C "c.example.com"
#define QUOTED(text) "\\u0027" text "\\u0027"
#define ANY "device.driver == " QUOTED("d")
#define PRODUCT(name) ANY " && device.attributes[" QUOTED("d") "].product == " QUOTED(name)
#define H100 PRODUCT("H100")
#define LARGE "size(device.capacity) > 1"
    static const struct {
        const char *name, *of_b, *named, *of_named, *use, *seconds;
    } cases[] = {
        {"a wider class", H100, A, ANY, "1 1 3 0", "10 0 10"},
        {"a wider class with no GPUClass", H100, C, ANY, "0 1 3 0", "0 0 0"},
        {"narrowed by other CEL", ANY " && " LARGE, A, ANY, "1 1 3 0", "10 0 10"},
        {"an || undoes the terms before it", ANY " && false || " LARGE, A, ANY, "1 0 1 0", "10 0 10"},
        {"a second name", ANY, C, "device.driver==" QUOTED("d"), "0 1 3 0", "0 10 30"},
        {"a second name in other CEL", LARGE, C, LARGE, "0 1 3 0", "0 10 30"},
        {"a narrower name", ANY, C, H100, "0 1 3 0", "0 10 30"},
        {"a second name with its own GPUClass", ANY, A, ANY, "1 0 1 0", "10 0 10"},
        {"a narrower one with its own", ANY, A, H100, "1 0 1 0", "10 0 10"},
        {"other devices", H100, C, PRODUCT("L4"), "0 0 0 0", "0 0 0"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = lab(ROOMY);
        cluster_put(cluster, selecting(B, cases[i].of_b));
        cluster_put(cluster, selecting(cases[i].named, cases[i].of_named));
        cluster_put(cluster,
                    allocated(a_resource_claim("c", text_of(EXACT("r", "%s", ""), cases[i].named)), GIVEN("r", "")));
        expect_text(cases[i].name, use_of(cluster), cases[i].use);
        expect_text(cases[i].name, metered_after(cluster, 10), cases[i].seconds);
    }
}

static void a_device_is_metered_as_the_narrowest_class_that_selects_it(void **state) {
    (void)state;
    static const char *const products[][2] = {{"H100", "0 10 30"}, {"L4", "10 0 10"}};
    for (size_t i = 0; i < ARRAY_LEN(products); i++) {
        struct offline *cluster = lab(ROOMY);
        cluster_put(cluster, selecting(A, ANY));
        cluster_put(cluster, selecting(B, H100));
        cluster_put(cluster, allocated(a_resource_claim("c", EXACT("r", A, "")), GIVEN("r", "")));
        cluster_put(cluster, merged(a_shareable_gpu(),
                                    "{'spec':{'driver':'d','pool':{'name':'p'},'devices':[{'name':'gpu','attributes':{'"
                                    "product':{'string':'%s'}}}]}}",
                                    products[i][0]));
        expect_text(products[i][0], metered_after(cluster, 10), products[i][1]);
    }
}

static const cJSON *a_claim_for_pod_p(const char *requests) {
    return merged(a_resource_claim("c", requests), "{'metadata':{'ownerReferences':[{'kind':'Pod','name':'p'}]}}");
}

static const struct verdict *scheduler_creates(struct offline *cluster, const cJSON *claim) {
    return cluster_review(cluster,
                          (struct submission){claim, .user_info = json_of("{'username':'system:kube-scheduler'}")});
}

static void the_schedulers_claim_pays_for_what_its_pod_does_not(void **state) {
    (void)state;
    const cJSON *claim = a_claim_for_pod_p(SCHEDULERS "," EXACT("container-1-request-0", A, ""));
    const cJSON *pod = bound_pod("'" GPU "':2", "'extendedResourceClaimStatus':{'resourceClaimName':'c'}");
    struct offline *cluster = lab("'limits':{'total':2}");
    cluster_put(cluster, a_pod("vision", "p", 2, ""));
    expect_refused(scheduler_creates(cluster, claim), "1 of GPUClass ga refused");
    expect_admitted(scheduler_creates(cluster, a_claim_for_pod_p(SCHEDULERS)));
    expect_text("the pod's own", cluster_used(cluster, "vision"), "{'total':'2'}");

    cluster = lab("'limits':{'total':3}");
    cluster_put(cluster, allocated(claim, ""));
    cluster_put(cluster, pod);
    expect_text("the claim was listed first", cluster_used(cluster, "vision"), "{'total':'3'}");
    expect_text("metered", metered_after(cluster, 10), "30 0 30");
    cluster_put(cluster, merged(pod, "{'status':{'phase':'Succeeded','extendedResourceClaimStatus':{'"
                                     "resourceClaimName':'c'}}}"));
    expect_text("the pod has finished", cluster_used(cluster, "vision"), "{'total':'0'}");
}

static void a_pod_that_no_prefix_covers_is_judged_at_its_claim(void **state) {
    (void)state;
    static const char *const budgets[][2] = {{"'limits':{'ga':1}", "budget ga of tenant vision is 1 and 0 is in use"},
                                             {"'hours':{'limits':{'ga':0}}", "has spent its 0 hours"},
                                             {"'limits':{'ga':2}", NULL}};
    for (size_t i = 0; i < ARRAY_LEN(budgets); i++) {
        struct offline *cluster = lab(budgets[i][0]);
        cluster_put(cluster, a_device_class(A, "'extendedResourceName':'example.com/card'"));
        expect_admitted(cluster_create(cluster, a_pod_asking("vision", "p", "'example.com/card':2", "")));
        const struct verdict *verdict = scheduler_creates(cluster, a_claim_for_pod_p(SCHEDULERS));
        if (budgets[i][1])
            expect_refused(verdict, budgets[i][1]);
        else
            expect_admitted(verdict);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_claim_costs_the_sum_of_its_requests_dearest_alternatives),
        CLUSTER_TEST(a_refusal_names_the_dearest_alternative_the_holders_and_what_is_left),
        CLUSTER_TEST(a_device_class_that_does_not_exist_is_limited_by_its_key),
        CLUSTER_TEST(a_price_that_overflows_exceeds_every_limit),
        CLUSTER_TEST(a_claim_for_all_is_told_that_it_counts_32_either_way),
        CLUSTER_TEST(a_request_of_an_unknown_shape_is_free_with_a_warning),
        CLUSTER_TEST(a_claim_for_other_devices_is_counted_but_not_judged),
        CLUSTER_TEST(a_pod_pays_for_an_extended_resource_until_its_node_serves_the_name),
        CLUSTER_TEST(the_total_takes_the_larger_of_a_backed_names_two_prices),
        CLUSTER_TEST(of_device_classes_of_one_age_the_first_by_name_backs),
        CLUSTER_TEST(the_implicit_resource_name_is_guarded),
        CLUSTER_TEST(only_the_scheduler_makes_a_free_claim_and_no_other_pod_uses_it),
        CLUSTER_TEST(no_one_else_gives_the_schedulers_claim_another_owner),
        CLUSTER_TEST(the_schedulers_names_mean_nothing_for_other_devices),
        CLUSTER_TEST(thirty_two_like_requests_fit_one_hold),
        CLUSTER_TEST(held_units_stay_guarded_unless_a_driver_could_serve_the_pod),
        CLUSTER_TEST(a_pod_is_warned_of_the_first_template_that_will_not_fit),
        CLUSTER_TEST(the_charts_enforcement_caps_every_refusal_of_a_claim),
        CLUSTER_TEST(admission_lua_sees_a_claims_kind_and_charge),
        CLUSTER_TEST(a_misspelt_device_class_is_reported_with_the_nearest_name),
        CLUSTER_TEST(a_holds_facts_keep_the_alternatives_apart),
        CLUSTER_TEST(a_claim_is_not_judged_while_its_kind_seems_absent),
        CLUSTER_TEST(a_claim_is_metered_at_what_it_was_given_and_charged_the_most),
        CLUSTER_TEST(a_share_is_a_whole_device_until_a_slice_has_told_its_size),
        CLUSTER_TEST(a_claim_counts_on_the_other_device_classes_that_select_its_devices),
        CLUSTER_TEST(a_device_is_metered_as_the_narrowest_class_that_selects_it),
        CLUSTER_TEST(a_gap_in_the_metering_of_a_share_waits_for_the_slices),
        CLUSTER_TEST(the_schedulers_claim_pays_for_what_its_pod_does_not),
        CLUSTER_TEST(a_pod_that_no_prefix_covers_is_judged_at_its_claim),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
