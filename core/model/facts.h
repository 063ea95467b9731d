/* facts.h: everything that an object's price depends on, apart from the config.
 * The cache and the ledger keep facts as the same line of text, so a hold and its pod are priced alike:
 *
 *     nvidia.com/gpu=2 @node=gpu-17 @select:pool=a @term0:zone:In=east,west
 *     @claim:h100=4 @node=gpu-17
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "model/affinity.h"
#include "model/amounts.h"

struct facts {
    struct amounts amounts;
    const char *class; /* A claim has this and `count`, in milli-units, in place of amounts. */
    int64_t count;
    const char *vmi, *vmi_name; /* The uid and name of the VMI that controls a pod. */
    const char *node;           /* NULL until it has one. */
    struct affinity affinity;
    bool abridged; /* Part of the affinity was left out, which is written as @*. */
};

/* Appends at most `most` bytes, if the amounts alone fit them. Leaving a fact out can only raise a price, so the
 * longest requirements go first, then the selector, and last the node. */
void facts_format(const struct facts *facts, size_t most, struct buf *out);

/* The result lives in the arena. An @ fact of a later release is skipped. */
bool facts_parse(const char *text, struct arena *arena, struct facts *facts, struct error *err);

/* Appends a word with %XX for each space, %, =, comma, colon, @ and non-printing byte; and undoes that in place. */
void facts_escape(struct buf *out, const char *word);
bool facts_unescape(char *word);
