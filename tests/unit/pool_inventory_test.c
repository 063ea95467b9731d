/* Pools as a cluster has them: a real GPU, a class's free units, many pools, and objects that come and go. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "codec/yaml.h"
#include "tests/support/devices.h"

#define NVIDIA "'driver':'gpu.nvidia.com'"
#define BY_MIG_PROFILE NVIDIA ",'defaultPartitionTypeAttribute':'gpu.nvidia.com/profile'"
#define ON_A100 " driver=gpu.nvidia.com pool=a100-node"
#define PROFILE "device.attributes['" DRIVER "'].profile"

enum { UNKNOWN = -1 };

/* NVIDIA's MIG profiles of an A100 with 40 GB. A profile spans `width` of the 8 memory slices from one of `starts`. */
static const struct profile {
    const char *type, *name, *starts;
    int width, compute, mebibytes, decoders, media;
} profiles[] = {
    {"1g.10gb", "1g10gb-15", "0246", 2, 1, 9856, 1, 0},        {"1g.5gb", "1g5gb-19", "0123456", 1, 1, 4864, 0, 0},
    {"1g.5gb+me", "1g5gb-me-20", "0123456", 1, 1, 4864, 1, 1}, {"2g.10gb", "2g10gb-14", "024", 2, 2, 9856, 1, 0},
    {"3g.20gb", "3g20gb-9", "04", 4, 3, 19968, 2, 0},          {"4g.20gb", "4g20gb-5", "0", 4, 4, 19968, 2, 0},
    {"7g.40gb", "7g40gb-0", "0", 8, 7, 40192, 5, 1},
};

static const char *counters_of(const struct profile *profile, int start, const char *set) {
    const char *text = text_of("%scopy=%d %ssm=%d %smemory=%dMi %sdecoders=%d %sencoders=0 %sjpeg=%d %sofa=%d", set,
                               profile->compute, set, 14 * profile->compute, set, profile->mebibytes, set,
                               profile->decoders, set, set, profile->media, set, profile->media);
    for (int slice = start; slice < start + profile->width; slice++)
        text = text_of("%s %sslice-%d=1", text, set, slice);
    return text;
}

/* From Kubernetes 1.35 on, the counters have a slice of their own. */
static struct objects an_a100(bool counters_apart, int version) {
    const struct profile *whole = &profiles[ARRAY_LEN(profiles) - 1];
    struct buf script = {0};
    buf_printf(&script, "slice of=%d" ON_A100 "; set gpu %s; %s device gpu-0 %s;", 1 + counters_apart,
               counters_of(whole, 0, ""), counters_apart ? "slice of=2" ON_A100 ";" : "",
               counters_of(whole, 0, "gpu:"));
    for (const struct profile *profile = profiles; profile <= whole; profile++)
        for (const char *start = profile->starts; *start; start++)
            buf_printf(&script, "device gpu-0-mig-%s-%c @profile=%s %s;", profile->name, *start, profile->type,
                       counters_of(profile, *start - '0', "gpu:"));
    return objects_of(text_taken(&script), version);
}

/* The class gpu, of the DeviceClass DRIVER. An @ separates selectors, and NULL is none. */
static void put_classes(struct offline *cluster, const char *selectors, const char *more) {
    struct buf text = {0};
    buf_puts(&text, requoted("{'apiVersion':'resource.k8s.io/v1','kind':'DeviceClass',"
                             "'metadata':{'name':'" DRIVER "'},'spec':{'selectors':["));
    for (char *rest = arena_strdup(test_arena(), selectors), *line; (line = strsep(&rest, "@"));) {
        json_put_comma(&text);
        buf_puts(&text, requoted("{'cel':{'expression':"));
        json_put_text(&text, line);
        buf_puts(&text, "}}");
    }
    buf_puts(&text, "]}}");
    const char *whole = text_taken(&text);
    cluster_put(cluster, json_parse(test_arena(), whole, strlen(whole), NULL));
    cluster_put(cluster, json_of("{'kind':'GPUClass','metadata':{'name':'gpu'},"
                                 "'spec':{%s'source':{'dra':{'deviceClassName':'" DRIVER "'}}}}",
                                 more));
}

static int64_t free_units(struct offline *cluster) {
    bool known = false;
    int64_t units = 0;
    struct error err;
    if (!offline_free_units(cluster, "gpu", &known, &units, &err))
        fail_msg("%s", err.text);
    return known ? units : UNKNOWN;
}

static void expect_a100(struct objects slices) {
    static const int totals[] = {4, 7, 7, 3, 2, 1, 1};
    static const struct {
        const char *held, *counts;
        int allocatable[ARRAY_LEN(profiles)];
    } cases[] = {
        {"", "26/0/0/26", {4, 7, 1, 3, 2, 1, 1}},
        {"gpu-0-mig-1g5gb-19-0", "26/1/0/25", {3, 6, 1, 2, 1, 0, 0}},
        {"gpu-0-mig-3g20gb-9-4", "26/1/0/25", {2, 4, 1, 2, 1, 1, 0}},
        {"gpu-0", "26/1/0/25", {0}},
    };
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put_all(cluster, slices);
    put_classes(cluster,
                "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].profile == '2g.10gb'", "");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cluster_put_all(cluster, objects_of(text_of("claim name=c %s" ON_A100, cases[i].held), 0));
        const char *want = text_of("%s PartitionUntyped", cases[i].counts);
        for (size_t p = 0; p < ARRAY_LEN(profiles); p++)
            want = text_of("%s gpu.nvidia.com/profile:%s=%d/%d", want, profiles[p].type, totals[p],
                           cases[i].allocatable[p]);
        expect_text(cases[i].held, pools_shown(pool_status(cluster, BY_MIG_PROFILE)), want);
        expect_text("with no default", pools_shown(pool_status(cluster, NVIDIA)), cases[i].counts);
        expect_number("free 2g.10gb", free_units(cluster), cases[i].allocatable[3]);
    }
}

static void an_a100_offers_the_placements_that_its_counters_leave(void **state) {
    (void)state;
    for (int version = 0; version < DEVICE_VERSIONS; version++) {
        expect_a100(an_a100(false, version));
        expect_a100(an_a100(true, version));
    }
}

static void so_does_one_in_the_drivers_full_shape(void **state) {
    (void)state;
    const char *path = str_or(getenv("A100_SLICE"), "../shared/fixtures/dra/a100-mig.yaml");
    if (access(path, F_OK) != 0)
        skip();
    struct buf text = {0};
    struct error err;
    const struct yaml_document *document = NULL;
    if (!file_read(path, 1 << 20, &text, &err) || !yaml_read(test_arena(), text.data, text.length, &document, &err))
        fail_msg("%s", err.text);
    buf_free(&text);
    const cJSON *slice = document ? document->tree : NULL;
    expect_a100((struct objects){&slice, 1});
}

static void only_equalities_joined_by_and_are_understood(void **state) {
    (void)state;
    static const struct {
        const char *selectors;
        int free;
    } cases[] = {
        {NULL, 15},
        {"device.driver == '" DRIVER "'", 7},
        {"device.driver==\"nic.io\"", 8},
        {"device.driver == 'none.io'", 0},
        {PROFILE " == 'A'", 3},
        {PROFILE " == 'a'", 0},
        {PROFILE " == '1'", 0},
        {PROFILE " == ''", 0},
        {"device.attributes['x.io'].profile == 'A'", 0},
        {"device.attributes[\"x.io\"].zone_2 == \"it's||&&\"", 0},
        {"device.attributes['x.io'].zone_2 == 'east'", 1},
        {"device.driver == '" DRIVER "' && " PROFILE " == 'A'", 2},
        {"device.driver == 'nic.io'@" PROFILE " == 'A'", 1},
        {PROFILE " == 'A'&&" PROFILE " == 'B'", 0},
        {"\n device . attributes [ '" DRIVER "' ]\t. profile\r\n==\n'B' \n", 2},
        {PROFILE " == 'A' || " PROFILE " == 'B'", UNKNOWN},
        {"device.driver == 'none.io'@true", UNKNOWN},
        {"device.driver != 'nic.io'", UNKNOWN},
        {"(device.driver == 'nic.io')", UNKNOWN},
        {"'nic.io' == device.driver", UNKNOWN},
        {"device.driver == 'nic\\x2eio'", UNKNOWN},
        {"device.driver == 'nic.io\"", UNKNOWN},
        {"device.driver == 'nic' + '.io'", UNKNOWN},
        {"device.driver == '''nic.io'''", UNKNOWN},
        {"device.driver == 'nic.io' &&", UNKNOWN},
        {"device.driver == 'nic.io' & device.driver == 'nic.io'", UNKNOWN},
        {"device.driver = = 'nic.io'", UNKNOWN},
        {"device.drivers == 'nic.io'", UNKNOWN},
        {PROFILE " == 1", UNKNOWN},
        {PROFILE ".major == 'A'", UNKNOWN},
        {"device.attributes['x.io']. == 'A'", UNKNOWN},
        {"device.attributes['x.io']['zone_2'] == 'east'", UNKNOWN},
        {"device.capacity['x.io'].memory == '1'", UNKNOWN},
        {"", UNKNOWN},
    };
    struct offline *cluster =
        cluster_of("slice devices=2; device a @profile=A @x.io/zone_2=east; device b @" DRIVER "/profile=A @profile=B;"
                   "device c @profile=B; device e @profile=B; device f #profile=1;"
                   "slice driver=nic.io devices=6; device a @profile=A; device b @" DRIVER "/profile=A");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        put_classes(cluster, cases[i].selectors, "");
        expect_number(str_or(cases[i].selectors, "no selector"), free_units(cluster), cases[i].free);
    }
}

static void free_units_are_what_can_be_placed_or_else_unknown(void **state) {
    (void)state;
    static const struct {
        const char *script;
        int free; /* Beside the one of the first pool. */
    } cases[] = {
        {"device a @profile=A; device b @profile=A; claim a pool=beta", 1},
        {"device a @profile=A !mine=NoSchedule; device b @profile=A !other=NoSchedule", 1},
        {"device a @profile=A; device b @profile=A; rule key=mine; rule pool=beta device=b", 1},
        {"device a @profile=A shareable +m=9; device b @profile=A shareable +m=9; claim a +m=1 pool=beta", 1},
        {"set g m=3; device a @profile=A g:m=2; device b @profile=A g:m=2; device c @profile=A g:m=1", 2},
        {"set g m=2; device a @profile=A g:m=2; device b g:m=1; claim b pool=beta", 0},
        {"set g m=9; device a @profile=A g:m=1 ~g=x; device b @profile=A g:m=1 ~g=y", 1},
        {"set g m=9; device a @profile=A g:m=1 ~g=x; device b g:m=1 ~g=y; claim b pool=beta", 0},
        {"device a *profile=A; device b *profile=A,B", 0}, /* In CEL no list equals a string. */
        {"device a @profile=A g:m=1; slice pool=beta of=3", 0},
        {"device a @profile=A shareable +m=lots", 1},
        {"device a @profile=A; device b g:m=1", UNKNOWN},
        {"set g m=lots; device a @profile=A", UNKNOWN},
        {"set g m=lots; device a @profile=B h:m=1", 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster =
            cluster_of(text_of("slice; device a @profile=A; slice pool=beta; %s", cases[i].script));
        put_classes(cluster, PROFILE " == 'A'", "'tolerations':[{'key':'mine','operator':'Exists'}],");
        expect_number(cases[i].script, free_units(cluster), cases[i].free == UNKNOWN ? UNKNOWN : 1 + cases[i].free);
        assert_null(json_get(cluster_status(cluster, "GPUClass", "gpu"), "free"));
        cluster_remove(cluster, json_of("{'kind':'DeviceClass','metadata':{'name':'" DRIVER "'}}"));
        expect_number("with no DeviceClass", free_units(cluster), UNKNOWN);
    }
}

static size_t listed(const cJSON *status) {
    return json_count(json_list(status, "pools"));
}

static size_t bytes_listed(const cJSON *status) {
    return strlen(json_shown(json_get(status, "pools")));
}

static void put_wide_pool(struct offline *cluster, int index, int width) {
    cluster_put_all(cluster, objects_of(text_of("slice name=s%d pool=p%04d declares=profile; set g m=1;"
                                                "device a g:m=1 @profile=%0*d",
                                                index, index, width, 0),
                                        0));
}

static void the_list_ends_at_its_limit_or_at_a_million_bytes(void **state) {
    (void)state;
    enum { POOLS = 1001, WIDTH = 900 };
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    for (int i = 0; i < POOLS; i++)
        put_wide_pool(cluster, i, WIDTH);
    assert_int_equal(listed(pool_status(cluster, "")), 100);

    const cJSON *status = pool_status(cluster, "'limit':1000");
    size_t fitting = listed(status), each = bytes_listed(pool_status(cluster, "'limit':1")) - 1;
    assert_int_equal(fitting, (1000000 - 1) / each);
    assert_string_equal(json_text(cJSON_GetArrayItem(json_list(status, "pools"), (int)fitting - 1), "poolName"),
                        text_of("p%04zu", fitting - 1));
    assert_int_equal(json_integer(status, "poolCount", 0), POOLS);
    assert_string_equal(counts_shown(json_get(status, "totals")), "1001/0/0/1001");
    expect_part("the message", json_shown(json_get(status, "conditions")), text_of("for %zu pools'", fitting));

    int spare = 1000000 - (int)bytes_listed(status);
    put_wide_pool(cluster, 0, WIDTH + spare);
    assert_int_equal(bytes_listed(pool_status(cluster, "'limit':1000")), 1000000);
    put_wide_pool(cluster, 0, WIDTH + spare + 1);
    put_wide_pool(cluster, POOLS - 2, 1); /* It would fit the gap, but only the end may go. */
    assert_int_equal(bytes_listed(pool_status(cluster, "'limit':1000")), 1000001 - each);
}

enum { SLICES = 6, CLAIMS = 8, RULES = 2, SLOTS = SLICES + CLAIMS + RULES };

/* One of the words between bars. */
static const char *one_of(uint64_t *random, const char *choices) {
    int64_t count = 1;
    for (const char *at = choices; (at = strchr(at, '|')); at++)
        count++;
    for (int64_t skipped = random_between(random, 0, count - 1); skipped > 0; skipped--)
        choices = strchr(choices, '|') + 1;
    return text_of("%.*s", (int)strcspn(choices, "|"), choices);
}

/* Each word of the pattern is a choice. */
static const char *drawn(uint64_t *random, const char *pattern) {
    struct buf out = {0};
    for (char *rest = arena_strdup(test_arena(), pattern), *word; (word = strsep(&rest, " "));)
        buf_printf(&out, "%s ", one_of(random, word));
    return text_taken(&out);
}

#define SOME_POOL " pool=alpha|pool=beta|pool=gamma |||||||driver=nic.io "
#define SOME_DEVICE                                                                                           \
    " ; device a|b|c|d|e @profile=A|@profile=A|@profile=B| g:m=1|g:m=1|g:m=1000m|g:m=2||| ||||!k=NoSchedule " \
    "shareable|| +m=2Ki|+m=2k|+n=1 ||<m=1500 |||~g=x|~g=y|~g=x,y"

static const cJSON *some_object(uint64_t *random, int slot) {
    const char *pattern =
        slot < SLICES ? "slice" SOME_POOL "|||generation=2 |||of=2 |||node=n2 |||declares=profile ; set g|g|g|g|g|h "
                        "m=1|m=2|m=3|m=4|m=5|m=lots" SOME_DEVICE SOME_DEVICE SOME_DEVICE
        : slot < SLICES + CLAIMS ? "claim a|b|c|d|e|x| |||a|y" SOME_POOL "|||||admin +m=1Ki|+m=2k|+n=1|"
                                 : "rule pool=alpha|pool=beta| device=a|device=b|device=c| ||effect=None |||cel";
    const char *script = drawn(random, pattern), *rest = strchr(script, ' ');
    return objects_of(text_of("%.*s name=o%d%s", (int)(rest - script), script, slot, rest),
                      (int)random_between(random, 0, DEVICE_VERSIONS - 1))
        .items[0];
}

static const char *all_answers(struct offline *cluster) {
    return text_of("%s\n%s\n%s\n%d", pool_status_text(cluster, BY_PROFILE),
                   pool_status_text(cluster, "'poolName':'beta'"), pool_status_text(cluster, "'driver':'nic.io'"),
                   (int)free_units(cluster));
}

static struct offline *cluster_with_a_class(void) {
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    put_classes(cluster, PROFILE " == 'A'", "");
    return cluster;
}

static struct offline *shuffled_copy(const cJSON *const present[SLOTS], uint64_t *random) {
    int order[SLOTS] = {0};
    for (int i = 0; i < SLOTS; i++) {
        int64_t other = random_between(random, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    struct offline *cluster = cluster_with_a_class();
    for (int i = 0; i < SLOTS; i++)
        if (present[order[i]])
            cluster_put(cluster, present[order[i]]);
    return cluster;
}

static void neither_order_nor_history_changes_a_byte(void **state) {
    for (uint64_t seed = 1; seed <= 10; seed++) {
        uint64_t random = seed;
        const cJSON *present[SLOTS] = {0};
        struct offline *cluster = cluster_with_a_class();
        for (int round = 0; round < 30; round++) {
            for (int64_t changes = round ? random_between(&random, 1, 4) : 2 * SLOTS; changes > 0; changes--) {
                int slot = (int)random_between(&random, 0, SLOTS - 1);
                if (present[slot] && random_between(&random, 0, 2) == 0) {
                    cluster_remove(cluster, present[slot]);
                    present[slot] = NULL;
                } else {
                    cluster_put(cluster, present[slot] = some_object(&random, slot));
                }
            }
            expect_text(text_of("seed %d, round %d", (int)seed, round), all_answers(cluster),
                        all_answers(shuffled_copy(present, &random)));
        }
        for (int slot = 0; slot < SLOTS; slot++)
            if (present[slot])
                cluster_remove(cluster, present[slot]);
        expect_text("with all gone", all_answers(cluster), all_answers(cluster_with_a_class()));
        cluster_teardown(state);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(an_a100_offers_the_placements_that_its_counters_leave),
        CLUSTER_TEST(so_does_one_in_the_drivers_full_shape),
        CLUSTER_TEST(only_equalities_joined_by_and_are_understood),
        CLUSTER_TEST(free_units_are_what_can_be_placed_or_else_unknown),
        CLUSTER_TEST(the_list_ends_at_its_limit_or_at_a_million_bytes),
        CLUSTER_TEST(neither_order_nor_history_changes_a_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
