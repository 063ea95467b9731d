/* known.h: a name that the cluster lacks is an error, since a mistyped one would pass for one with nothing to show. */
#pragma once

#include "base/error.h"

enum known {
    KNOWN_TENANT,
    KNOWN_NAMESPACE,
    KNOWN_CLASS,
    KNOWN_KEY,      /* One that is counted, by its shortest spelling. */
    KNOWN_RESOURCE, /* No object needs to name a resource, so only one within two letters of a key is an error. */
};

struct cluster;

/* The error says what may have been meant. A NULL name passes. */
bool known_check(const struct cluster *cluster, enum known what, const char *name, struct error *err);
