/* unsettled.h: controllers whose pods bursar admits and a later check refuses, as a ResourceQuota on CPU may. Each
 * attempt has a new name, and its hold counts until it expires, so together they would take all of a parent's room.
 * Their pods are gated instead, since a gate takes no hold. */
#pragma once

#include "cluster/cluster.h"

struct unsettled_holds {
    size_t count;
    const struct hold *oldest;
};

/* The holds of creates whose names were generated from the same generateName. */
struct unsettled_holds unsettled_find(const struct cluster *cluster, const char *namespace, const char *generate_name);

void unsettled_note(struct cluster *cluster, const char *namespace, const char *generate_name);
/* A Job tries again only once a minute, and by then the hold of its last try has expired. */
void unsettled_note_removal(struct cluster *cluster, const struct hold *hold);
void unsettled_forget(struct cluster *cluster, const char *namespace, const char *pod); /* It was stored. */

/* Whether any controller of the namespace has been noted lately. If this one has, it is remembered for longer. */
bool unsettled_in(struct cluster *cluster, const char *namespace, const char *generate_name);
