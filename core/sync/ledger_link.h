/* ledger_link.h: carries the ledger's requests to the API server, and watches the stored object for it.
 * No I/O of its own, and no clock. Ownership: the api and the namespace are borrowed for the link's life. */
#pragma once

#include "codec/kinds.h"
#include "ledger/ledger.h"
#include "sync/watch.h"

struct ledger_link_options {
    const char *namespace; /* Of the ConfigMap that names the first ledger. */
    uint64_t seed;
    void *context;
    void (*relist)(void *context, bool forget); /* As in struct ledger_store. */
    /* The apiVersion that a kind is served at. At any other, an object that exists would be taken for missing. */
    const char *(*version)(void *context, enum kind kind);
};

struct ledger_link;
struct ledger_link *ledger_link_new(struct api *api, const struct ledger_link_options *options); /* NULL: no memory. */
void ledger_link_free(struct ledger_link *link);                                                 /* Accepts NULL. */

/* Make the ledger with this store, then attach it before the first step. */
struct ledger_store ledger_link_store(struct ledger_link *link);
void ledger_link_attach(struct ledger_link *link, struct ledger *ledger);

int64_t ledger_link_step(struct ledger_link *link, struct instant now);
