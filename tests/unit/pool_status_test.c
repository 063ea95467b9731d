/* What a status says, case by case. tests/support/devices.h explains the scripts and the expectations. */
#include "tests/support/devices.h"

#define PLAIN "slice devices=4;"
#define TWO_POOLS PLAIN "slice pool=beta node=n2 devices=8;"
#define GPU_80 "slice declares=profile; set g m=80Gi;"
#define FULL_AND_HALVES \
    "device full @profile=Full g:m=80Gi; device h0 @profile=Half g:m=40Gi; device h1 @profile=Half g:m=40Gi;"
#define THREE_HALVES                                                                           \
    "slice declares=profile; set g0 m=80Gi; set g1 m=80Gi; device h0 @profile=Half g0:m=40Gi;" \
    "device h1 @profile=Half g0:m=40960Mi; device h2 @profile=Half g1:m=40Gi;"
#define SHARED_40 "slice; device s shareable +m=40Gi;"
#define COUNTS_2_1 \
    "'totalDevices':2,'allocatedDevices':1,'unavailableDevices':0,'availableDevices':1,'orphanedDevices':0"

struct example {
    const char *name, *script, *want;
    const char *spec;     /* Of the request. */
    const char *mentions; /* Part of the first pool's error, or with no error its first warning. */
};

static const char *first_text(const cJSON *status) {
    const cJSON *pool = cJSON_GetArrayItem(json_list(status, "pools"), 0);
    return str_or(json_text(pool, "validationError"),
                  cJSON_GetStringValue(cJSON_GetArrayItem(json_list(pool, "warnings"), 0)));
}

/* Every version gives the same bytes, whether its objects come first to last or last to first. */
static void expect_example(const struct example *example, const char *shown(const cJSON *status)) {
    struct offline *cluster = cluster_of(example->script);
    const cJSON *status = pool_status(cluster, example->spec);
    expect_text(example->name, shown(status), example->want);
    if (example->mentions)
        expect_part(example->name, first_text(status), example->mentions);
    for (int version = 1; version < DEVICE_VERSIONS; version++) {
        struct offline *other = a_cluster(NULL, NULL, NULL);
        struct objects objects = objects_of(example->script, version);
        for (size_t i = 0; i < objects.count; i++)
            cluster_put(other, objects.items[version % 2 ? objects.count - 1 - i : i]);
        expect_text(example->name, pool_status_text(other, example->spec), pool_status_text(cluster, example->spec));
    }
    cluster_teardown(NULL);
}

#define EXPECT_EXAMPLES(examples, shown)             \
    for (size_t i = 0; i < ARRAY_LEN(examples); i++) \
    expect_example(&(examples)[i], shown)

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* "NAME@NODE gGENERATION xSLICES COUNTS; ...", then poolCount and the totals. */
static const char *listing_shown(const cJSON *status) {
    struct buf out = {0};
    const cJSON *pool, *pools = json_list(status, "pools");
    cJSON_ArrayForEach (pool, pools)
        buf_printf(&out, "%s@%s g%d x%s %s; ", json_text(pool, "poolName"), str_or(json_text(pool, "nodeName"), "-"),
                   (int)json_integer(pool, "generation", -1),
                   json_get(pool, "resourceSliceCount") ? json_shown(json_get(pool, "resourceSliceCount")) : "-",
                   counts_shown(pool));
    return text_of("%s%d in all, %s", text_taken(&out), (int)json_integer(status, "poolCount", -1),
                   counts_shown(json_get(status, "totals")));
}

static void slices_are_filtered_grouped_and_listed(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"an idle pool", PLAIN, "alpha@n1 g1 x1 4/0/0/4; 1 in all, 4/0/0/4"},
        {"two claims", PLAIN "claim d0; claim d1", "alpha@n1 g1 x1 4/2/0/2; 1 in all, 4/2/0/2"},
        {"two pools", TWO_POOLS, "alpha@n1 g1 x1 4/0/0/4; beta@n2 g1 x1 8/0/0/8; 2 in all, 12/0/0/12"},
        {"another driver's pool", PLAIN "slice driver=nic.example.com pool=beta devices=8",
         "alpha@n1 g1 x1 4/0/0/4; 1 in all, 4/0/0/4"},
        {"another driver's pool of this name",
         PLAIN "slice driver=nic.example.com generation=2 devices=8; claim d0 d7 driver=nic.example.com",
         "alpha@n1 g1 x1 4/0/0/4; 1 in all, 4/0/0/4"},
        {"a pool by name", TWO_POOLS, "alpha@n1 g1 x1 4/0/0/4; 1 in all, 4/0/0/4", "'poolName':'alpha'"},
        {"part of a name", TWO_POOLS, "0 in all, 0/0/0/0", "'poolName':'alph'"},
        {"an unknown driver", PLAIN, "0 in all, 0/0/0/0", "'driver':'nic.example.com'"},
        {"a driver in another case", PLAIN, "0 in all, 0/0/0/0", "'driver':'GPU.example.com'"},
        {"a limit", TWO_POOLS, "alpha@n1 g1 x1 4/0/0/4; 2 in all, 12/0/0/12", "'limit':1"},
        {"names sort by bytes", "slice pool=n-2 devices=4; slice pool=n-10 devices=4; slice pool=n-1 devices=4",
         "n-1@n1 g1 x1 4/0/0/4; n-10@n1 g1 x1 4/0/0/4; 3 in all, 12/0/0/12", "'limit':2"},
        {"more slices than expected", PLAIN PLAIN, "alpha@n1 g1 x2 8/0/0/8; 1 in all, 8/0/0/8"},
        {"as many as expected", "slice of=2 devices=4; slice of=2 devices=4",
         "alpha@n1 g1 x2 8/0/0/8; 1 in all, 8/0/0/8"},
        {"two nodes", PLAIN "slice node=n2 devices=4", "alpha@- g1 x2 8/0/0/8; 1 in all, 8/0/0/8"},
        {"one slice with no node", PLAIN "slice node= devices=4", "alpha@- g1 x2 8/0/0/8; 1 in all, 8/0/0/8"},
        {"no nodes", "slice node= devices=4; slice node= devices=4", "alpha@- g1 x2 8/0/0/8; 1 in all, 8/0/0/8"},
        {"an old generation",
         "slice node=n0 of=9 devices=8; slice generation=2 devices=4; slice generation=2 devices=4",
         "alpha@n1 g2 x2 8/0/0/8; 1 in all, 8/0/0/8"},
        {"generation 0, and no devices", "slice generation=0", "alpha@n1 g0 x1 0/0/0/0; 1 in all, 0/0/0/0"},
        {"three slices of five", "slice of=5 devices=4; slice of=5 devices=4; slice of=5 devices=4",
         "alpha@n1 g1 x- uncounted; 1 in all, 0/0/0/0", .mentions = "3/5"},
        {"the largest expectation", "slice of=2; slice of=3", "alpha@n1 g1 x- uncounted; 1 in all, 0/0/0/0",
         .mentions = "2/3"},
        {"an old generation does not stand in", PLAIN "slice generation=77 of=2 devices=4",
         "alpha@n1 g77 x- uncounted; 1 in all, 0/0/0/0", .mentions = "77"},
        {"an incomplete pool adds nothing",
         PLAIN "slice pool=beta of=3 devices=4; slice pool=beta of=3 devices=4; claim d0 d9 pool=beta",
         "alpha@n1 g1 x1 4/0/0/4; beta@n1 g1 x- uncounted; 2 in all, 4/0/0/4"},
        {"a pool with no slices", PLAIN "claim d0 pool=gone", "alpha@n1 g1 x1 4/0/0/4; 1 in all, 4/0/0/4 orphans=1"},
        {"orphans are distinct pairs",
         PLAIN "claim d9; claim d0 d1 pool=gone; claim d0 pool=gone; claim d0 pool=lost; claim d2 admin pool=lost",
         "alpha@n1 g1 x1 4/0/0/4 orphans=1; 1 in all, 4/0/0/4 orphans=4"},
        {"orphans pass the filter", PLAIN "claim d0 pool=gone; claim d0 pool=lost; claim d1 pool=gone driver=nic.io",
         "0 in all, 0/0/0/0 orphans=1", "'poolName':'gone'"},
    };
    EXPECT_EXAMPLES(examples, listing_shown);
}

static void each_device_has_one_state(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"three claims on a device", PLAIN "claim d0; claim d0; claim d0", "4/1/0/3 DoubleAllocation"},
        {"one claim twice on a device", PLAIN "claim d2 d2", "4/1/0/3 DoubleAllocation", .mentions = "d2"},
        {"admin access", PLAIN "claim d0; claim d1 admin", "4/1/0/3"},
        {"admin access doubles and orphans nothing", PLAIN "claim d0; claim d0 d9 admin", "4/1/0/3"},
        {"every namespace", PLAIN "claim d0 name=c; claim d1 name=c namespace=bursar-system", "4/2/0/2"},
        {"a claim with no results", PLAIN "claim", "4/0/0/4"},
        {"a vanished device", PLAIN "claim d0; claim d9; claim d9", "4/1/0/3 orphans=1 OrphanedAllocation",
         .mentions = "d9"},
        {"a device of the old generation", "slice devices=8; slice generation=2 devices=4; claim d3 d7",
         "4/1/0/3 orphans=1 OrphanedAllocation"},
        {"repeated names", PLAIN PLAIN "claim d0", "8/1/0/7 SliceCountMismatch DuplicateDevice"},
        {"the first of a name is held, by slice name",
         "slice name=s2 of=2; device d0; slice name=s10 of=2; device d0 !k=NoSchedule; claim d0",
         "2/1/0/1 DuplicateDevice", .mentions = "d0"},
        {"one slice expects fewer", "slice of=2 devices=1; slice of=1", "1/0/0/1 SliceCountMismatch"},
        {"NoSchedule", "slice devices=3; device a !k=NoSchedule; device b !k=NoSchedule", "5/0/2/3"},
        {"NoExecute", "slice devices=3; device a !k=NoExecute; device b !k=NoExecute", "5/0/2/3"},
        {"None", "slice devices=3; device a !k=None; device b !k=None", "5/0/0/5"},
        {"an unknown effect", "slice; device a !k=Later; device b !k=Later !j=NoSchedule", "2/0/1/1"},
        {"a node's key on a device", "slice; device a !node.kubernetes.io/not-ready=NoSchedule", "1/0/1/0"},
        {"tainted and held", "slice devices=3; device a !k=NoSchedule; claim a", "4/1/0/3"},
        {"a terminating claim", "slice devices=3; device a !k=NoSchedule; claim d1 terminating", "4/1/1/2"},
        {"a rule for a device", PLAIN "rule driver=" DRIVER " pool=alpha device=d0", "4/0/1/3"},
        {"a rule for a name", TWO_POOLS "rule device=d0", "4/0/1/3; 8/0/1/7"},
        {"a rule for a pool", TWO_POOLS "rule pool=beta; claim d0 pool=beta", "4/0/0/4; 8/1/7/0"},
        {"a rule for a repeated name", PLAIN PLAIN "rule device=d0", "8/0/2/6 SliceCountMismatch DuplicateDevice"},
        {"rules for others", PLAIN "rule driver=nic.io pool=alpha; rule pool=beta device=d0; rule device=D0",
         "4/0/0/4"},
        {"rules that overlap", PLAIN "rule device=d0; rule device=d0 key=j; rule effect=None", "4/0/1/3"},
        {"an empty selector", PLAIN "rule effect=NoExecute", "4/0/4/0"},
        {"no selector", PLAIN "rule effect=NoExecute no-selector", "4/0/0/4"},
        {"a rule with CEL", PLAIN "rule driver=" DRIVER " cel", "4/0/0/4 TaintRuleSkipped"},
        {"a rule with an empty list of CEL", PLAIN "rule no-cel", "4/0/4/0"},
        {"skipped rules warn only where they select",
         TWO_POOLS "rule device=d7 deviceClassName=gpu; rule device=d6 cel", "4/0/0/4; 8/0/0/8 TaintRuleSkipped"},
        {"versions mix",
         "slice of=3 version=v1beta1; device a !k=NoSchedule; slice of=3 version=v1beta2; device b !k=NoSchedule;"
         "slice of=3 version=v1 devices=4; claim d0 version=v1beta1; claim d1 version=v1; rule device=d2 "
         "version=v1alpha3",
         "6/2/3/1"},
    };
    EXPECT_EXAMPLES(examples, pools_shown);
}

static void partitions_are_grouped_and_packed(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"a declared attribute",
         "slice of=2 declares=profile; set g m=80Gi; slice of=2 declares=profile;" FULL_AND_HALVES,
         "3/0/0/3 Full=1/1 Half=2/2"},
        {"it beats the default",
         "slice of=2 declares=profile; set g m=80Gi; slice of=2 declares=profile;" FULL_AND_HALVES,
         "3/0/0/3 Full=1/1 Half=2/2", "'defaultPartitionTypeAttribute':'" DRIVER "/other'"},
        {"the default", "slice of=2; set g m=80Gi; slice of=2;" FULL_AND_HALVES, "3/0/0/3 Full=1/1 Half=2/2",
         BY_PROFILE},
        {"a slice with no devices declares nothing",
         "slice of=2 declares=other; set g m=80Gi; slice of=2;" FULL_AND_HALVES, "3/0/0/3 Full=1/1 Half=2/2",
         BY_PROFILE},
        {"two attributes",
         "slice of=3 declares=profile; set g m=80Gi; slice of=3 declares=profile;" FULL_AND_HALVES
         "slice of=3 declares=class; device z @class=Z g:m=40Gi; device a @class=A g:m=40Gi",
         "5/0/0/5 " DRIVER "/class:A=1/1 " DRIVER "/class:Z=1/1 Full=1/1 Half=2/2"},
        {"a slice that declares nothing is in no group, but consumes",
         "slice of=2 declares=profile; set g m=80Gi;" FULL_AND_HALVES
         "slice of=2; device x @profile=X g:m=1Gi; claim x",
         "4/1/0/3 Full=1/0 Half=2/1", BY_PROFILE},
        {"no attribute", "slice; set g m=80Gi;" FULL_AND_HALVES, "3/0/0/3"},
        {"a default with no partitions", PLAIN, "4/0/0/4", BY_PROFILE},
        {"a plain device is in no group", GPU_80 FULL_AND_HALVES "device x @profile=Half; device y",
         "5/0/0/5 Full=1/1 Half=2/2"},
        {"the full name comes first", GPU_80 "device a @profile=Short @" DRIVER "/profile=Long g:m=1",
         "1/0/0/1 Long=1/1"},
        {"a foreign domain", "slice; set g m=2; device a @x.io/profile=A g:m=1; device b @profile=B g:m=1",
         "2/0/0/2 PartitionUntyped x.io/profile:A=1/1", "'defaultPartitionTypeAttribute':'x.io/profile'"},
        {"a held half", GPU_80 FULL_AND_HALVES "claim h1", "3/1/0/2 Full=1/0 Half=2/1"},
        {"a half held twice consumes once", GPU_80 FULL_AND_HALVES "claim h1; claim h1",
         "3/1/0/2 DoubleAllocation Full=1/0 Half=2/1"},
        {"admin access consumes nothing", GPU_80 FULL_AND_HALVES "claim full admin", "3/0/0/3 Full=1/1 Half=2/2"},
        {"a blocked half", GPU_80 FULL_AND_HALVES "rule device=h0", "3/0/1/2 Full=1/1 Half=2/1"},
        {"just full", GPU_80 FULL_AND_HALVES "claim h0 h1", "3/2/0/1 Full=1/0 Half=2/0"},
        {"overfull", GPU_80 FULL_AND_HALVES "claim full h0", "3/2/0/1 Overcommitted Full=1/0 Half=2/0"},
        {"nothing fits a negative remainder", GPU_80 "device a @profile=A g:m=81Gi; device b @profile=B g:m=0; claim a",
         "2/1/0/1 Overcommitted A=1/0 B=1/0"},
        {"amounts compare as numbers", THREE_HALVES "device h3 @profile=Half g1:m=40960Mi", "4/0/0/4 Half=4/4"},
        {"costs leave out names, order and zeros",
         "slice declares=profile; set g a=9 b=9 c=9; set h a=9; device x @profile=A g:a=1 g:b=2 g:c=0;"
         "device y @profile=A g:c=2 h:a=1",
         "2/0/0/2 A=2/2"},
        {"packing is in device order, not the best",
         "slice declares=profile; set g a=1 b=1 c=1 d=1; device mid @profile=A g:b=1 g:c=1;"
         "device left @profile=A g:a=1 g:b=1; device right @profile=A g:c=1 g:d=1",
         "3/0/0/3 A=3/1"},
        {"a misfit takes nothing",
         "slice declares=profile; set g a=1 b=0 c=1; device x @profile=A g:a=1 g:b=1; device y @profile=A g:a=1 g:c=1",
         "2/0/0/2 A=2/1"},
        {"its own slice's set, else the first",
         "slice of=3; set g m=0; slice of=3; set g m=5; device own @profile=Own g:m=1;"
         "slice of=3; device far @profile=Far g:m=1",
         "2/0/0/2 Far=1/0 Own=1/1", BY_PROFILE},
        {"an untyped partition under the default",
         "slice; set g m=80Gi;" FULL_AND_HALVES "device raw g:m=1Gi; claim raw",
         "4/1/0/3 PartitionUntyped Full=1/0 Half=2/1", BY_PROFILE, "raw"},
    };
    EXPECT_EXAMPLES(examples, pools_shown);
}

static void shares_are_summed_and_written_exactly(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"one share", SHARED_40 "claim s +m=10Gi", "1/1/0/0 shares=0/1 m=40Gi,10Gi,30Gi"},
        {"two capacities", "slice; device s shareable +memory=40Gi +cores=8; claim s +memory=10Gi +cores=2",
         "1/1/0/0 shares=0/1 cores=8,2,6 memory=40Gi,10Gi,30Gi"},
        {"one is used up", "slice; device s shareable +memory=40Gi +cores=8; claim s +memory=10Gi +cores=8",
         "1/1/0/0 shares=0/0 cores=8,8,0 memory=40Gi,10Gi,30Gi"},
        {"three devices",
         SHARED_40 "device t shareable +m=40Gi; device u shareable +m=40Gi; claim s +m=10Gi; claim s +m=512Mi;"
                   "claim t +m=40Gi",
         "3/2/0/1 shares=1/1 m=120Gi,51712Mi,71168Mi"},
        {"blocked devices", SHARED_40 "device t shareable +m=40Gi; claim s +m=1Gi; rule",
         "2/1/1/0 shares=0/0 m=80Gi,1Gi,79Gi"},
        {"a zero capacity is not used up", "slice; device s shareable +a=0 +b=2; claim s +b=1",
         "1/1/0/0 shares=0/1 a=0,0,0 b=2,1,1"},
        {"keys as written", SHARED_40 "claim s +" DRIVER "/m=1Gi +M=1Gi +x=junk", "1/1/0/0 shares=0/1 m=40Gi,0,40Gi"},
        {"only shareable devices", SHARED_40 "device w +m=junk +x=1; claim w +m=1Gi; claim s admin +m=1Gi",
         "2/1/0/1 shares=1/0 m=40Gi,0,40Gi"},
        {"no capacities", "slice; device s shareable; device t shareable; claim t", "2/1/0/1 shares=1/1"},
        {"overfull", SHARED_40 "claim s +m=30Gi; claim s +m=11Gi", "1/1/0/0 Overcommitted shares=0/0 m=40Gi,41Gi,0"},
        {"one of two is overfull", SHARED_40 "device t shareable +m=40Gi; claim s +m=41Gi",
         "2/1/0/1 Overcommitted shares=1/0 m=80Gi,41Gi,39Gi"},
        {"a decimal share of a binary whole", SHARED_40 "claim s +m=1G",
         "1/1/0/0 shares=0/1 m=40Gi,1000000000,41949672960"},
        {"a fraction", "slice; device s shareable +m=2k; claim s +m=500m", "1/1/0/0 shares=0/1 m=2k,500m,1999500m"},
        {"finer than milli", "slice; device s shareable +m=1; claim s +m=1n", "1/1/0/0 shares=0/1 m=1,1m,999m"},
        {"binary, but under 1024", "slice; device s shareable +m=1Ki; claim s +m=1000",
         "1/1/0/0 shares=0/1 m=1Ki,1k,24"},
        {"the first that is not zero decides",
         "slice; device s shareable +a=0Gi +b=0; device t shareable +a=1024k +b=1000Ki;"
         "device u shareable +a=1000Ki +b=1024k",
         "3/0/0/3 shares=3/0 a=2048k,0,2048k b=2000Ki,0,2000Ki"},
        {"the largest suffixes", "slice; device s shareable +a=8Pi +b=9e15; claim s +a=1 +b=1T",
         "1/1/0/0 shares=0/1 a=8Pi,1,9007199254740991 b=9P,1T,8999T"},
    };
    EXPECT_EXAMPLES(examples, pools_shown);
}

#define ROOMY "slice declares=profile; set g m=9; set h m=9;"
#define MIG_OR_MPS                                                                                                 \
    ROOMY "device mig0 @profile=Mig g:m=1 ~g=mig; device mig1 @profile=Mig g:m=1 ~g=mig; device mps @profile=Mps " \
          "g:m=1 ~g=mps;"
#define THREE_PAIRS \
    ROOMY "device ab @profile=A g:m=1 ~g=a,b; device bc @profile=A g:m=1 ~g=b,c; device ca @profile=A g:m=1 ~g=c,a;"

static void partitions_of_a_counter_set_need_a_compatibility_group_in_common(void **state) {
    (void)state;
    const struct example examples[] = {
        {"none is held", MIG_OR_MPS, "3/0/0/3 Mig=2/2 Mps=1/1"},
        {"one group is held", MIG_OR_MPS "claim mig1", "3/1/0/2 Mig=2/1 Mps=1/0"},
        {"the other is held", MIG_OR_MPS "claim mps", "3/1/0/2 Mig=2/0 Mps=1/0"},
        {"admin access binds nothing", MIG_OR_MPS "claim mps admin", "3/0/0/3 Mig=2/2 Mps=1/1"},
        {"both are held", MIG_OR_MPS "claim mps mig0", "3/2/0/1 Mig=2/0 Mps=1/0"},
        {"no group beside a group", MIG_OR_MPS "device p @profile=P g:m=1; claim mig0",
         "4/1/0/3 Mig=2/1 Mps=1/0 P=1/0"},
        {"a group beside no group", MIG_OR_MPS "device p @profile=P g:m=1; device q @profile=P g:m=1 ~g=; claim p",
         "5/1/0/4 Mig=2/0 Mps=1/0 P=2/1"},
        {"another set", MIG_OR_MPS "device p @profile=Mps h:m=1 ~h=mps; claim mig0", "4/1/0/3 Mig=2/1 Mps=2/1"},
        {"each set of a device", MIG_OR_MPS "device p @profile=P h:m=1 g:m=1 ~h=mig ~g=mps; claim mig0",
         "4/1/0/3 Mig=2/1 Mps=1/0 P=1/0"},
        {"pairs are not enough", THREE_PAIRS, "3/0/0/3 A=3/2"},
        {"nor with the held ones",
         THREE_PAIRS "device c @profile=C g:m=1 ~g=c; device b @profile=B g:m=1 ~g=b; claim bc ca",
         "5/2/0/3 A=3/0 B=1/0 C=1/1"},
        {"the first in order decides",
         ROOMY "device a @profile=A g:m=1 ~g=x; device b @profile=A g:m=1 ~g=y; device c @profile=A g:m=1 ~g=y",
         "3/0/0/3 A=3/1"},
        {"one without room binds nothing",
         ROOMY "set full m=0; device a @profile=A g:m=1 full:m=1 ~g=x; device b @profile=A g:m=1 h:m=1 ~g=y",
         "2/0/0/2 A=2/1"},
        {"one that is kept out takes no counter",
         "slice declares=profile; set g m=2; device a @profile=A g:m=1 ~g=x; device b @profile=A g:m=1 ~g=y; device c "
         "@profile=A g:m=1 ~g=x",
         "3/0/0/3 A=3/2"},
        {"across slices",
         "slice of=3; set g m=9; slice of=3 declares=profile; device a @profile=A g:m=1; slice of=3; device b g:m=1 "
         "~g=x; claim b",
         "2/1/0/1 A=1/0"},
        {"a set that does not exist", ROOMY "device a @profile=A x:m=1 ~x=a; claim a", "1/1/0/0 error=UnknownCounter"},
    };
    EXPECT_EXAMPLES(examples, pools_shown);
}

#define SHARED_OR_HALF "slice; set g m=2; device s shareable +m=8 g:m=2; device h g:m=1;"

static void a_shareable_device_is_available_only_if_a_share_would_fit(void **state) {
    (void)state;
    const struct example examples[] = {
        {"the minimum is left", "slice; device s shareable +m=8 <m=3; claim s +m=5", "1/1/0/0 shares=0/1 m=8,5,3"},
        {"less than the minimum", "slice; device s shareable +m=8 <m=3; claim s +m=5001m",
         "1/1/0/0 shares=0/0 m=8,5001m,2999m"},
        {"a valid value is left", "slice; device s shareable +m=8 ^m=3,5,6; claim s +m=5",
         "1/1/0/0 shares=0/1 m=8,5,3"},
        {"less than any valid value", "slice; device s shareable +m=8 ^m=3,5,6; claim s +m=6",
         "1/1/0/0 shares=0/0 m=8,6,2"},
        {"each capacity has its own policy", "slice; device s shareable +z=8 <z=4 +a=8; claim s +z=4 +a=7",
         "1/1/0/0 shares=0/1 a=8,7,1 z=8,4,4"},
        {"a minimum of 0", "slice; device s shareable +m=8 <m=0; claim s +m=8", "1/1/0/0 shares=0/0 m=8,8,0"},
        {"held whole", SHARED_40 "claim s no-share-id", "1/1/0/0 shares=0/0 m=40Gi,40Gi,0"},
        {"held whole, with no capacities", "slice; device s shareable; claim s no-share-id", "1/1/0/0 shares=0/0"},
        {"an amount is enough to make a share", SHARED_40 "claim s no-share-id +m=10Gi",
         "1/1/0/0 shares=0/1 m=40Gi,10Gi,30Gi"},
        {"its counters are free", SHARED_OR_HALF "device t shareable +m=8 g:m=2", "3/0/0/3 shares=2/0 m=16,0,16"},
        {"a neighbour has its counters", SHARED_OR_HALF "claim h", "2/1/0/1 shares=0/0 m=8,0,8"},
        {"it has them itself", SHARED_OR_HALF "claim s +m=1", "2/1/0/1 shares=0/1 m=8,1,7"},
        {"a neighbour is of another group",
         "slice; set g m=9; device s shareable g:m=1 ~g=mps; device h g:m=1 ~g=mig; claim h", "2/1/0/1 shares=0/0"},
        {"its counters are unknown", "slice; device s shareable g:m=1", "1/0/0/1 error=UnknownCounter shares=1/0"},
    };
    EXPECT_EXAMPLES(examples, pools_shown);
}

static void a_fault_removes_only_what_it_spoils(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"a dearer half", THREE_HALVES "device h3 @profile=Half g1:m=50Gi", "4/0/0/4 error=PartitionCostMismatch",
         .mentions = "h3"},
        {"a half that costs twice", THREE_HALVES "device h3 @profile=Half g0:m=40Gi g1:m=40Gi",
         "4/0/0/4 error=PartitionCostMismatch"},
        {"a huge amount", THREE_HALVES "device h3 @profile=Half g1:m=9Ei", "4/0/0/4 error=QuantityInvalid",
         .mentions = "h3"},
        {"a negative amount", GPU_80 "device a @profile=A g:m=-1", "1/0/0/1 error=QuantityInvalid"},
        {"an unreadable counter that none uses", "slice devices=1; set g m=lots", "1/0/0/1 error=QuantityInvalid"},
        {"a negative counter", "slice; set g m=-1; device a g:m=0", "1/0/0/1 error=QuantityInvalid"},
        {"held amounts that overflow", "slice; set g m=1; device a g:m=8Pi; device b g:m=8Pi; claim a b",
         "2/2/0/0 error=QuantityInvalid"},
        {"an unknown set", THREE_HALVES "device h3 @profile=Half g2:m=40Gi; device h4 @profile=Half g3:m=40Gi",
         "5/0/0/5 error=UnknownCounter", .mentions = "h3"},
        {"an unknown counter, with no attribute", "slice; set g m=1; device a g:x=0", "1/0/0/1 error=UnknownCounter"},
        {"a set of the old generation", "slice; set g m=1; slice generation=2; device a g:m=1",
         "1/0/0/1 error=UnknownCounter"},
        {"declared with no counters", "slice declares=profile devices=2", "2/0/0/2 error=PartitionTypeMissing"},
        {"declared but absent", GPU_80 FULL_AND_HALVES "device raw1 g:m=1; device raw0 g:m=1",
         "5/0/0/5 error=PartitionTypeMissing", .mentions = "raw1"},
        {"an empty type", GPU_80 "device a @profile= g:m=1", "1/0/0/1 error=PartitionTypeMissing"},
        {"a number under the full name", GPU_80 "device a @profile=A #" DRIVER "/profile=1 g:m=1",
         "1/0/0/1 error=PartitionTypeMissing"},
        {"the default types none", "slice; set g m=1; device a g:m=1", "1/0/0/1 error=PartitionTypeMissing",
         BY_PROFILE},
        {"a bad capacity", "slice; device s shareable +m=lots", "1/0/0/1 error=QuantityInvalid"},
        {"a negative share", SHARED_40 "claim s +m=-1", "1/1/0/0 error=QuantityInvalid"},
        {"shares that overflow", SHARED_40 "claim s +m=8Pi; claim s +m=8Pi", "1/1/0/0 error=QuantityInvalid"},
        {"capacities that overflow", "slice; device s shareable +m=8Pi; device t shareable +m=8Pi",
         "2/0/0/2 error=QuantityInvalid"},
        {"a bad share leaves the partitions and their warning",
         GPU_80 FULL_AND_HALVES "device s shareable +m=1; claim s +m=lots; claim full h0",
         "4/3/0/1 error=QuantityInvalid Overcommitted Full=1/0 Half=2/0"},
        {"a bad share takes its own warning", "slice; device s shareable +a=1 +b=1; claim s +a=2 +b=lots",
         "1/1/0/0 error=QuantityInvalid"},
        {"a bad counter leaves the shares and their warning",
         GPU_80 "device a @profile=A g:m=lots; device s shareable +m=1; claim s +m=2",
         "2/1/0/1 error=QuantityInvalid Overcommitted shares=0/0 m=1,2,0"},
        {"a bad counter takes its own warning", GPU_80 FULL_AND_HALVES "device a @profile=A g:m=lots; claim full h0",
         "4/2/0/2 error=QuantityInvalid"},
        {"so does an unknown one", GPU_80 FULL_AND_HALVES "device a @profile=A g:x=1; claim full h0",
         "4/2/0/2 error=UnknownCounter"},
        {"a missing type leaves the warning", GPU_80 FULL_AND_HALVES "device a g:m=1; claim full h0",
         "4/2/0/2 error=PartitionTypeMissing Overcommitted"},
        {"an unknown counter leaves PartitionUntyped", "slice; set g m=1; device a @profile=A g:x=1; device b g:m=1",
         "2/0/0/2 error=UnknownCounter PartitionUntyped", BY_PROFILE},
        {"an error that is not the first still removes", GPU_80 "device a g:m=1; device s shareable +m=lots",
         "2/0/0/2 error=QuantityInvalid"},
    };
    EXPECT_EXAMPLES(examples, pools_shown);
}

static const char *typed_partitions(int count) {
    struct buf out = {0};
    for (int i = 0; i < count; i++)
        buf_printf(&out, "device t%d @profile=T%d g:m=1;", i, i);
    return text_taken(&out);
}

static const char *capacity_keys(int count) {
    struct buf out = {0};
    for (int i = 0; i < count; i++)
        buf_printf(&out, "device s%d shareable +c%d=1;", i, i);
    return text_taken(&out);
}

static void a_summary_has_at_most_32_entries(void **state) {
    (void)state;
    static const struct {
        int types, keys, groups, capacities;
        const char *error;
    } cases[] = {
        {32, 32, 32, 32, NULL},
        {33, 0, 0, 0, "PartitionSummaryOverCap: "},
        {33, 32, 0, 32, "PartitionSummaryOverCap: "},
        {32, 33, 32, 0, "ShareableSummaryOverCap: "},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *script = text_of(GPU_80 "%s%s", typed_partitions(cases[i].types), capacity_keys(cases[i].keys));
        const cJSON *pool = cJSON_GetArrayItem(json_list(pool_status(cluster_of(script), ""), "pools"), 0);
        expect_part("the error", json_text(pool, "validationError"), cases[i].error);
        assert_int_equal(json_integer(pool, "availableDevices", -1), cases[i].types + cases[i].keys);
        assert_int_equal(json_count(json_list(pool, "partitionSummary")), cases[i].groups);
        assert_int_equal(json_count(json_list(pool, "shareableSummary.capacity")), cases[i].capacities);
        assert_int_equal(json_get(pool, "shareableSummary") != NULL, cases[i].capacities > 0);
    }
}

/* Each fault comes last in device order, so it is the kind of fault that decides. */
static void the_gravest_error_is_shown_and_the_neighbours_are_untouched(void **state) {
    (void)state;
    const struct {
        const char *fault, *want;
    } faults[] = {
        {capacity_keys(33), "33/0/0/33 error=ShareableSummaryOverCap"},
        {typed_partitions(33), "66/0/0/66 error=PartitionSummaryOverCap"},
        {"device dear @profile=T0 g:m=2;", "67/0/0/67 error=PartitionCostMismatch"},
        {"device raw g:m=1;", "68/0/0/68 error=PartitionTypeMissing"},
        {"device lost @profile=T0 h:m=1;", "69/0/0/69 error=UnknownCounter"},
        {"device huge @profile=T0 g:m=1e999;", "70/0/0/70 error=QuantityInvalid"},
        {"slice pool=beta of=2147483648 devices=1; claim d9 t0 t0 pool=beta; rule cel pool=beta",
         "uncounted error=PoolIncomplete"},
    };
    const char *script = GPU_80 FULL_AND_HALVES "claim h0; slice pool=gamma; device s shareable +m=1;"
                                                "slice pool=beta declares=profile; set g m=80Gi;";
    for (size_t i = 0; i < ARRAY_LEN(faults); i++) {
        script = text_of("%s%s", script, faults[i].fault);
        assert_string_equal(pools_shown(pool_status(cluster_of(script), "")),
                            text_of("3/1/0/2 Full=1/0 Half=2/1; %s; 1/0/0/1 shares=1/0 m=1,0,1", faults[i].want));
    }
}

static struct offline *cluster_tolerating(const char *body, const char *script) {
    struct offline *cluster =
        a_cluster(NULL, "taints.lua", text_of("return { tolerates = function(class, taint, where)\n%s\nend }", body));
    cluster_put_all(cluster, objects_of(script, 0));
    return cluster;
}

static void every_warning_comes_once_and_in_order(void **state) {
    (void)state;
    struct offline *cluster = cluster_tolerating(
        "error('no')", "slice devices=2; slice devices=2; set g m=1; device a @profile=A g:m=2; device b g:m=2;"
                       "device c g:m=2 !k=None !j=None; device s shareable +m=1; claim s +m=2;"
                       "claim a b x y; claim a b; rule cel; rule deviceClassName=gpu");
    assert_string_equal(pools_shown(pool_status(cluster, BY_PROFILE)),
                        "8/3/1/4 orphans=2 SliceCountMismatch DuplicateDevice OrphanedAllocation DoubleAllocation "
                        "Overcommitted PartitionUntyped TaintRuleSkipped TaintPolicyFailed A=1/0 shares=0/0 m=1,2,0");
}

static void the_policy_says_which_taints_block(void **state) {
    (void)state;
    static const struct {
        const char *body, *want, *mentions;
    } cases[] = {
        {"return taint.key == 'k1'", "4/0/1/3; 1/0/0/1; 1/0/0/1", NULL},
        {"return false", "4/0/2/2; 1/0/1/0; 1/0/0/1", NULL},
        {"return class == nil and where.kind == 'device'", "4/0/0/4; 1/0/0/1; 1/0/0/1", NULL},
        {"return taint.effect == 'NoSchedule'", "4/0/0/4; 1/0/1/0; 1/0/0/1", NULL},
        {"return taint.key == 'k1' or class.name", "4/0/1/3 TaintPolicyFailed; 1/0/0/1; 1/0/0/1", "taints.lua:2"},
        {"return 'yes'", "4/0/2/2 TaintPolicyFailed; 1/0/1/0 TaintPolicyFailed; 1/0/0/1", "taints.lua:"},
        {"while true do end", "4/0/2/2 TaintPolicyFailed; 1/0/1/0 TaintPolicyFailed; 1/0/0/1", "taints.lua:2"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *script = "slice devices=2; device a !k1=NoSchedule; device b !k1=NoSchedule !k2=NoSchedule;"
                             "slice pool=beta devices=1; rule pool=beta key=k1 effect=None; slice pool=gamma devices=1";
        const cJSON *status = pool_status(cluster_tolerating(cases[i].body, script), "");
        expect_text(cases[i].body, pools_shown(status), cases[i].want);
        expect_part(cases[i].body, first_text(status), cases[i].mentions);
    }
}

/* The longer the names, the earlier the policy's message must end. A split character would be written as U+FFFD. */
static void a_text_is_cut_at_256_bytes_between_characters(void **state) {
    (void)state;
    struct offline *cluster = cluster_tolerating("error(('€'):rep(200))", "");
    size_t longest = 0;
    for (int width = 1; width <= 253; width += 7) {
        cluster_put_all(cluster, objects_of(text_of("slice name=s pool=%0*d; device %0*d !%0*d=None", width, 0,
                                                    (int)min64(width, 63), 1, width, 2),
                                            0));
        const char *text = first_text(pool_status(cluster, ""));
        expect_part("the warning", text, "TaintPolicyFailed: ");
        expect_number(text, strlen(text) > 256 || strstr(text, "\uFFFD"), false);
        longest = strlen(text) > longest ? strlen(text) : longest;
    }
    assert_in_range(longest, 254, 256);
}

static void a_whole_status_has_these_fields_and_no_others(void **state) {
    (void)state;
    struct offline *cluster = cluster_of(GPU_80 "device h @profile=Half g:m=40Gi; device s shareable +m=2;"
                                                "claim s +m=1; slice pool=beta node= of=2 generation=5000000000");
    const cJSON *status = pool_status(cluster, "");
    const cJSON *want = json_of(
        "{'poolCount':2,'pools':[{'driver':'" DRIVER "','poolName':'alpha','generation':1,'nodeName':'n1',"
        "'resourceSliceCount':1,%s,"
        "'partitionSummary':[{'attribute':'" DRIVER "/profile','type':'Half','total':1,'allocatable':1}],"
        "'shareableSummary':{'fullyAvailableDevices':0,'partiallyAvailableDevices':1,"
        "'capacity':[{'name':'m','total':'2','consumed':'1','available':'1'}]}},"
        "{'driver':'" DRIVER "','poolName':'beta','generation':5000000000,'validationError':%s}],'totals':{%s},"
        "'conditions':[{'type':'Complete','status':'True','reason':'CalculationComplete','observedGeneration':1,"
        "'message':'Calculated status for 2 pools (1 incomplete)','lastTransitionTime':'2027-03-01T12:00:00Z'}]}",
        COUNTS_2_1, json_shown(json_get(cJSON_GetArrayItem(json_list(status, "pools"), 1), "validationError")),
        COUNTS_2_1);
    if (!cJSON_Compare(status, want, true))
        expect_text("the status", json_shown(status), json_shown(want));
    expect_part("what is not listed", pool_status_text(cluster, "'limit':1"), "\"Calculated status for 1 pools\"");
    assert_null(json_get(pool_status(cluster, "'poolName':'gamma'"), "pools"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(slices_are_filtered_grouped_and_listed),
        CLUSTER_TEST(each_device_has_one_state),
        CLUSTER_TEST(partitions_are_grouped_and_packed),
        CLUSTER_TEST(shares_are_summed_and_written_exactly),
        CLUSTER_TEST(partitions_of_a_counter_set_need_a_compatibility_group_in_common),
        CLUSTER_TEST(a_shareable_device_is_available_only_if_a_share_would_fit),
        CLUSTER_TEST(a_fault_removes_only_what_it_spoils),
        CLUSTER_TEST(a_summary_has_at_most_32_entries),
        CLUSTER_TEST(the_gravest_error_is_shown_and_the_neighbours_are_untouched),
        CLUSTER_TEST(every_warning_comes_once_and_in_order),
        CLUSTER_TEST(the_policy_says_which_taints_block),
        CLUSTER_TEST(a_text_is_cut_at_256_bytes_between_characters),
        CLUSTER_TEST(a_whole_status_has_these_fields_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
