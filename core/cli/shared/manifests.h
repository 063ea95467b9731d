/* manifests.h: reads Kubernetes objects from FILE, DIR (its .yaml, .yml and .json files at any depth, by name) or `-`.
 * YAML or JSON, with any number of documents. Lists are opened, and a typed one such as PodList gives its items their
 * kind. A large JSON list is streamed, so its size does not matter. Standard input and pipes may be read more than
 * once. Errors: they start with "FILE:LINE: ", those of the callback too. */
#pragma once

#include "cli/shared/manifest.h"

bool manifests_read(const char *path, manifest_fn *each, void *context, struct error *err);

/* The same, but much faster where few objects are wanted: those whose text lacks `word` may be left out. */
bool manifests_search(const char *path, const char *word, manifest_fn *each, void *context, struct error *err);
