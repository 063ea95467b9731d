/* facts.h: everything that an object's price depends on, apart from the config.
 * The cache and the ledger keep facts as the same line of text, so a hold and its pod are priced alike:
 *
 *     nvidia.com/gpu=2 @node=gpu-17 @select:pool=a @term0:zone:In=east,west
 *     @claim:h100=4 @node=gpu-17
 *     @request0:gpu.nvidia.com=2 @request1:gpu.nvidia.com=1 @request1:mig.nvidia.com=4
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "model/affinity.h"
#include "model/amounts.h"
#include "model/limit.h"

enum { USER_MAX = 128 }; /* Bytes of a person's name, as facts_escape writes it. */

struct facts {
    struct amounts amounts;
    const char *class; /* A claim has this and `count`, in milli-units, in place of amounts. */
    int64_t count;
    struct amounts *requests; /* Of a ResourceClaim: for each, its alternatives by DeviceClass. */
    size_t request_count;
    const char *vmi, *vmi_name; /* The uid and name of the VMI that controls a pod. */
    const char *node;           /* NULL until it has one. */
    bool through_dra;           /* On its node, a pod's extended resources come from a claim that the scheduler made. */
    bool fraction;              /* Its nvidia.com/gpu are parts of GPUs that KAI's scheduler has reserved. */
    int64_t fraction_memory;    /* If not 0, each of them is only so many thousandths of a MiB of a GPU. */
    struct affinity affinity;
    bool abridged;           /* Part of the affinity was left out, which is written as @*. */
    enum choice preemptible; /* What a pod itself says. */
    const char *user;        /* The person that it counts for; NULL for none. */

    /* Of a pod that the queue has released. Its `requests` are then those of the claims that it pays for. */
    const char *paid_claims; /* Hashes of their uids. */
    const char *gang, *room; /* The second as in room.h. */
    bool fenced;             /* It is the hold of that release. */
};

/* Requests for the same DeviceClasses in the same proportions have the same dearest alternative, so they are kept as
 * their sum. The caller checks the arena. */
void facts_add_request(struct facts *facts, struct amounts alternatives, struct arena *arena);

/* Appends at most `most` bytes, if the amounts and requests fit them. Leaving a fact out can only raise a price, so the
 * longest requirements go first, then the selector, and last the node. */
void facts_format(const struct facts *facts, size_t most, struct buf *out);

/* The result lives in the arena. An @ fact of a later release is skipped. */
bool facts_parse(const char *text, struct arena *arena, struct facts *facts, struct error *err);

/* The person in a line of facts, without parsing the rest. The text is "" for none. */
struct user_name {
    char text[USER_MAX + 1];
};
struct user_name facts_user(const char *text);

/* Appends a word with %XX for each space, %, =, comma, colon, @ and non-printing byte; and undoes that in place. */
void facts_escape(struct buf *out, const char *word);
bool facts_unescape(char *word);
