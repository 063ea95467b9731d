/* classes.h: the GPUClasses that `bursar init` proposes. Everything lives in the arena, whose failure the caller
 * checks. */
#pragma once

#include "base/buf.h"
#include "cli/init/weights.h"
#include "cluster/settings.h"
#include "model/class.h"

struct inventory {
    struct arena *arena;
    struct init_node *nodes;
    struct class *classes;         /* Those that exist. */
    struct strings device_classes; /* Those that no GPUClass has. */
    size_t node_count, class_count;
};

/* Appends commented YAML documents. */
void init_put_classes(struct buf *yaml, const struct inventory *inventory, const struct settings *settings);

/* Append one line. A comment is made harmless; a member's key and text are quoted as far as they need it. */
void init_comment(struct buf *yaml, const char *format, ...) PRINTF_LIKE(2);
void init_member(struct buf *yaml, int indent, const char *key, const char *text);
