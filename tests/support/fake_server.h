/* fake_server.h: a replica on a fake API server that serves lists, watches and the ledger, and leaves every other
 * request to the test. There is one at a time, on the terms of cluster.h. The clock starts at START_MS. */
#pragma once

#include "sync/replica.h"
#include "tests/support/cluster.h"
#include "tests/support/fake_api.h"

enum { LIST_HANGS = -1 };

extern struct fake_server {
    struct fake_api fake;
    struct settings settings;
    struct replica *replica;
    bool leader;
    int64_t (*step)(struct replica *replica, bool leader, struct instant now); /* replica_step, unless replaced. */
    struct served {
        int refusal;         /* The status of every list, or LIST_HANGS; 0 to serve it. */
        const char *version; /* The only one that is served, such as "v1beta1"; NULL for all. */
        const char **items;
        size_t count;
        int lists; /* How many it has answered. */
    } kinds[KIND_COUNT];
    int version, ledgers; /* The nth ledger that is created has the uid ledger-n. */
    const cJSON *ledger;
} server;

int server_setup(void **state); /* Empty, with the default settings and the Lease. */
int server_teardown(void **state);
#define SERVER_TEST(test) cmocka_unit_test_setup_teardown(test, server_setup, server_teardown)

struct served *server_kind(const char *name);
void server_add(const cJSON *object); /* To the lists only. */
void server_start(void);              /* A new replica, and its first second. */
void server_stop(void);

/* A watch event, and then a turn. Returns the object with its new resourceVersion. Lists do not change. */
const cJSON *server_announce(const char *type, const cJSON *object);
void server_break_watch(const char *kind); /* The replica must list it again. */

/* Their parts, for a test that takes its own turns. */
const cJSON *server_next_version(const cJSON *object);
const char *server_wire(const cJSON *object);         /* As JSON; "" for NULL. */
struct fake_call *server_watch(const char *resource); /* NULL unless one is open. */
void server_send(const char *resource, const char *type, const cJSON *object);

void server_turn(void);        /* Until nothing is left to do at this instant. */
void server_pass(int seconds); /* With a turn after each. */
