/* manifests.h: reads Kubernetes objects from FILE, DIR (its .yaml, .yml and .json files at any depth, by name) or `-`.
 * YAML or JSON, with any number of documents. Lists are opened, and a typed one such as PodList gives its items their
 * kind. A JSON list is streamed, so its size does not matter. Standard input and pipes may be read more than once.
 * Errors: they start with "FILE:LINE: ", those of the callback too. */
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

bool manifests_read(const char *path, manifest_fn *each, void *context, struct error *err);

/* The same, but much faster where few objects are wanted: those whose text lacks `word` may be left out. */
bool manifests_search(const char *path, const char *word, manifest_fn *each, void *context, struct error *err);

/* A deep copy in the arena. With a `namespace`, an object that names none is put there. NULL when out of memory. */
const struct manifest *manifest_keep(const struct manifest *manifest, const char *namespace, struct arena *arena);

/* Passes on an item of a list, which gets `kind` and `api_version` unless it has its own. `arena` holds the item. */
bool manifest_emit(struct manifest item, struct arena *arena, manifest_fn *each, void *context, struct error *err);

/* Whether it has this kind, in the API group of `api_version`. One with no apiVersion is in any group. */
bool manifest_is(const struct manifest *manifest, const char *kind, const char *api_version);
