/* world.h: a leading replica, its webhook routes, and an API server in memory that starts with cluster.yaml.
 * Link with --wrap for clock_now and server_answer, and run from the repository's root.
 * Ownership: whatever is returned lives until world_stop. Errors: a broken property aborts, as a fuzzer wants. */
#pragma once

#include "codec/yaml.h"
#include "sync/replica.h"
#include "tests/support/fake_api.h"
#include "webhook/routes.h"

#define REQUIRE(condition, ...) ((condition) ? (void)0 : broken(#condition, __VA_ARGS__))
_Noreturn void broken(const char *condition, const char *format, ...) PRINTF_LIKE(2);

struct stored {
    const char *resource, *namespace, *name, *text;
    const cJSON *object;
    int64_t version;
    bool deleted, replaced;
    struct stored *next;
};

extern struct world {
    struct fake_api fake;
    struct arena arena;
    struct settings settings; /* May be changed before world_start. */
    struct replica *replica;
    struct stored *log; /* Every version of every object, the oldest first. */
    int64_t version;
    bool in_product;      /* The code that runs is not the test's. */
    bool read_only;       /* The server refuses every write but the ledger's. */
    bool lacks_balances;  /* The server does not have their CRD. */
    bool spun;            /* The replica kept asking for another turn at the same instant. */
    const char *withheld; /* The lists of this resource are left to the caller. */
    bool (*no_memory_to_send)(void);
} world;

#define IN_PRODUCT(statement)            \
    do {                                 \
        bool before_ = world.in_product; \
        world.in_product = true;         \
        statement;                       \
        world.in_product = before_;      \
    } while (0)

void world_prepare(void);    /* The server alone. */
bool world_start(void);      /* The replica. False when out of memory. */
void world_pass(int64_t ms); /* Wakes the replica only when it has asked for that, or has had an answer. */
void world_stop(void);

const struct stored *world_store(const cJSON *object);
const struct stored *world_find(const char *resource, const char *name); /* NULL if there is none. */
const char *world_resource(const cJSON *object);

struct reply_seen {
    int status;
    bool allowed;
    const char *text, *patch; /* The patch is decoded; "" for none. */
    const char *ledger;       /* As it was stored at the moment of the answer. */
};

/* Lets time pass until the answer, and requires that it comes in time and is a well-formed AdmissionReview. */
struct reply_seen world_ask(const char *path, const char *body, size_t length);

/* Objects, limits, use, free units, findings and the policy, as the replica has them. One a line, sorted. */
const char *world_counts(void);

/* The documents of cluster.yaml and requests.yaml. Static. */
const struct yaml_document *cluster_objects(void);
const struct yaml_document *cluster_requests(void);
const char *review_of(const cJSON *request, struct arena *arena); /* The body for a document of requests.yaml. */

const char *printed(const cJSON *tree, struct arena *arena);
/* Requires JSON in UTF-8 with no raw control character, which cJSON alone does not. */
const cJSON *strict_json(const char *text, size_t length, struct arena *arena);
