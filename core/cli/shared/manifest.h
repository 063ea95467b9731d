/* manifest.h: one Kubernetes object, from a file or an API server, and where it was read. */
#pragma once

#include "base/json.h"

/* Borrowed for the call: manifest_keep makes a copy. */
struct manifest {
    const cJSON *object; /* Has `kind`, and `apiVersion` if it is known, even where its list left them out. */
    const char *kind, *api_version; /* The latter is "" if there is none. */
    const char *file;               /* NULL if it came from an API server. */
    size_t line;
};

/* Returning false stops the reading. */
typedef bool manifest_fn(void *context, const struct manifest *manifest, struct error *err);

/* A deep copy in the arena. With a `namespace`, an object that names none is put there. NULL when out of memory. */
const struct manifest *manifest_keep(const struct manifest *manifest, const char *namespace, struct arena *arena);

/* Passes on an item of a list, which gets `kind` and `api_version` unless it has its own. `arena` holds the item. */
bool manifest_emit(struct manifest item, struct arena *arena, manifest_fn *each, void *context, struct error *err);

/* Whether it has this kind, in the API group of `api_version`. One with no apiVersion is in any group. */
bool manifest_is(const struct manifest *manifest, const char *kind, const char *api_version);
