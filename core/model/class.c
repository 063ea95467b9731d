#include "model/class.h"

#include <stdlib.h>

static int by_age(const void *left, const void *right) {
    const struct class *a = *(struct class *const *)left, *b = *(struct class *const *)right;
    return a->created_ms != b->created_ms ? (a->created_ms < b->created_ms ? -1 : 1) : strcmp(a->name, b->name);
}

static bool clash(const struct class *a, const struct class *b) {
    if (a->device_class)
        return str_eq(a->device_class, b->device_class);
    return a->resource && str_eq(a->resource, b->resource) && !labels_disjoint(a->node_selector, b->node_selector);
}

/* A class loses to any older one that it clashes with, even one that has lost too. So no deletion starts a conflict. */
void classes_resolve(struct classes classes) {
    if (classes.count > 1)
        qsort(classes.items, classes.count, sizeof(struct class *), by_age);
    for (size_t later = 0; later < classes.count; later++) {
        struct class *class = classes.items[later];
        class->conflict = NULL;
        for (size_t earlier = 0; earlier < later && !class->conflict; earlier++)
            if (clash(class, classes.items[earlier]))
                class->conflict = classes.items[earlier];
    }
}

const struct class *classes_find(struct classes classes, const char *name) {
    for (size_t i = 0; i < classes.count; i++)
        if (str_eq(classes.items[i]->name, name))
            return classes.items[i];
    return NULL;
}

bool class_max_count(const struct class *class, int64_t *count) {
    *count = class->max_count ? class->max_count : class->vgpu;
    return *count != 0;
}

bool class_serves(const struct class *class, struct labels node_labels) {
    return class->resource && !class->conflict && labels_contain(node_labels, class->node_selector);
}

bool class_charges(const struct class *class, const char *resource, const struct facts *facts,
                   const struct labels *node_labels) {
    if (class->conflict || !str_eq(class->resource, resource))
        return false;
    return node_labels ? class_serves(class, *node_labels) : !affinity_excludes(&facts->affinity, class->node_selector);
}

bool classes_have_resource(struct classes classes, const char *resource) {
    for (size_t i = 0; i < classes.count; i++)
        if (str_eq(classes.items[i]->resource, resource))
            return true;
    return false;
}

const struct class *classes_of_device_class(struct classes classes, const char *device_class) {
    for (size_t i = 0; device_class && i < classes.count; i++)
        if (!classes.items[i]->conflict && str_eq(classes.items[i]->device_class, device_class))
            return classes.items[i];
    return NULL;
}
