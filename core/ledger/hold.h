/* hold.h: a yes whose object some cache may not show yet, and its line in the ledger:
 *
 *     H ID RESOURCE NAMESPACE NAME UID BASE FACTS...
 *
 * Ownership: a hold is one allocation, strings included; free() releases it. */
#pragma once

#include "base/rv.h"
#include "base/table.h"
#include "model/facts.h"

enum { HOLD_MAX_LINE = 1024 };

struct hold_subject {
    const char *resource, *namespace, *name, *uid;
    rv_t base; /* 0 for a create, else the resourceVersion that the update applies to. */
};

struct hold {
    const char *id;
    struct hold_subject subject;
    const char *facts;
    const char *line; /* Without its line feed. */
    size_t line_length;
    bool fenced; /* Its write is the leader's, who may send it at any time: it is fenced, and never expires. */

    /* The protocol's. */
    UT_hash_handle hh;
    bool charged, released, listed, reading;
    bool at_base; /* The cache shows its object at the base. */
    int misses;
    int64_t seen_at_ms; /* When this replica first saw it stored. */
    int64_t read_at_ms; /* When its object is next read, or fenced. */
    rv_t settled_at;

    /* Its owner's, while it is charged. */
    void *account;
    struct hold *sibling;
};

/* Both return NULL and fill `err` on failure. *no_memory tells that from bad input. */
struct hold *hold_new(const char *id, const struct hold_subject *subject, const struct facts *facts, bool *no_memory,
                      struct error *err);
struct hold *hold_parse(const char *line, size_t length, bool *no_memory, struct error *err);
