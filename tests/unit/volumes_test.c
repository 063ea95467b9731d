/* Reads of a launcher's volumes whose answers come late. */
#include "cluster/client.h"
#include "cluster/volumes.h"
#include "codec/launcher.h"
#include "engine/engine.h"
#include "tests/support/claims.h"
#include "tests/support/fake_api.h"

#define CLAIM "*/namespaces/vision/persistentvolumeclaims/"

static struct offline *cluster;
static struct engine *engine;
static struct fake_api fake;

static int start(void **state) {
    (void)state;
    fake_api_init(&fake);
    cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_namespace("vision", ""));
    engine = offline_engine(cluster);
    client_connect(engine_cluster(engine), &(struct client){.api = &fake.api});
    return 0;
}

static int stop(void **state) {
    client_abandon(engine_cluster(engine));
    fake_api_free(&fake);
    return cluster_teardown(state);
}

static struct vmi_group *group(void) {
    return vmi_groups_find(tenants_find(engine_cluster(engine), "vision"), "vm");
}

static enum volumes_state look(const char *volume_claim) {
    struct launcher launcher = {.volume_claims = {&volume_claim, 1}};
    struct stored *pod = arena_array(test_arena(), 1, sizeof *pod + 1);
    pod->launcher = &launcher;
    return volumes_look(engine_cluster(engine), group(), &(struct account){.object = pod});
}

static void arrive(const char *volume_claim) {
    cluster_put(cluster, a_vmi("vision", "vm", "[{'claim':'c'}]"));
    assert_int_equal(look(volume_claim), VOLUMES_BEING_READ);
}

static void leave(void) {
    cluster_remove(cluster, a_vmi("vision", "vm", NULL));
    offline_set_time(cluster, START_MS + 3600 * SECOND_MS);
    cluster_set_time(engine_cluster(engine), cluster_now(engine_cluster(engine)));
    assert_null(group());
    cluster_step(engine_cluster(engine));
}

static void reply(const char *path, const char *body) {
    fake_reply(fake_expect(&fake, "GET", path), 200, requoted(body));
}

static void an_answer_for_a_vmi_that_is_gone_is_not_taken_for_its_successor(void **state) {
    (void)state;
    arrive("old");
    leave();
    arrive("new");
    reply(CLAIM "old", "{'spec':{'volumeName':'west'}}");
    assert_null(fake_find(&fake, "GET", "*/persistentvolumes/west"));
    assert_int_equal(look("new"), VOLUMES_BEING_READ);

    reply(CLAIM "new", "{'spec':{'volumeName':'east'}}");
    reply("*/persistentvolumes/east", "{'spec':{'nodeAffinity':{'required':{'nodeSelectorTerms':[{'matchFields':["
                                      "{'key':'metadata.name','operator':'In','values':['n1']}]}]}}}}");
    assert_int_equal(look("new"), VOLUMES_KNOWN);
    assert_true(volumes_allow(group()->volumes, &(struct node){.name = "n1"}));
    assert_false(volumes_allow(group()->volumes, &(struct node){.name = "n2"}));
}

/* LeakSanitizer checks that it is freed. */
static void a_read_that_outlives_its_vmi_ends_with_the_engine(void **state) {
    (void)state;
    arrive("old");
    leave();
    client_abandon(engine_cluster(engine));
    assert_int_equal(volumes_awaited_until(engine_cluster(engine)), 0);
}

#define VOLUMES_TEST(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        VOLUMES_TEST(an_answer_for_a_vmi_that_is_gone_is_not_taken_for_its_successor),
        VOLUMES_TEST(a_read_that_outlives_its_vmi_ends_with_the_engine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
