/* yaml.h: reads YAML or JSON as kubectl does, into trees for the getters of base/json.h.
 * Plain scalars are typed by YAML 1.1 (`yes` is true, `010` is 8) and the last of two equal keys wins.
 * Ownership: everything lives in the arena. Aliases share nodes, so the trees must not be changed.
 * Errors: they start with the line, as in "line 3: ...". */
#pragma once

#include "base/json.h"

/* What the aliases of one text may expand to: bytes of scalars, plus 16 for each node. */
enum { YAML_MAX_ALIASED = 16 << 20 };

struct yaml_document {
    const cJSON *tree;
    size_t line; /* Of its first node, from 1. */
    struct yaml_document *next;
};

/* Empty documents are left out, so *first may be NULL. Nesting is limited to JSON_MAX_DEPTH. */
bool yaml_read(struct arena *arena, const char *text, size_t length, const struct yaml_document **first,
               struct error *err);
