/* shared.h: objects that share a charge, as a VM's claims do with its launcher. Each object is charged in full, since
 * the ledger needs a price for each, and what they share is then taken back. The objects of a group fall into parts
 * that stand for the same devices, so for each counter the group costs as much as its dearest part. Pure. */
#pragma once

#include "model/tally.h"

enum { SHARED_MAX_PARTS = 3 };

struct sharer {
    uint64_t group;
    unsigned part;
    const struct tally *charge;
};

/* Adds what the groups are charged beyond their cost. False when out of memory. */
bool shared_charge(const struct sharer *sharers, size_t count, struct tally *shared);
