#include "model/device_class.h"

#include "model/accelerator.h"

const struct device_class *device_classes_find(struct device_classes classes, const char *name) {
    for (size_t i = 0; i < classes.count; i++)
        if (str_eq(classes.items[i]->name, name))
            return classes.items[i];
    return NULL;
}

bool device_class_is_within(const struct device_class *narrow, const struct device_class *wide) {
    bool within = wide->selectors.count > 0;
    if (wide->understood)
        return within && device_selector_implies(&narrow->terms, &wide->terms);
    for (size_t i = 0; within && i < wide->selectors.count; i++)
        within = *wide->selectors.items[i] && strings_have(narrow->selectors, wide->selectors.items[i]);
    return within;
}

bool device_class_is_narrower(const struct device_class *narrow, const struct device_class *wide) {
    return device_class_is_within(narrow, wide) && !device_class_is_within(wide, narrow);
}

/* As the scheduler chooses: the newest, and then the first by name. */
static bool outranks(const struct device_class *a, const struct device_class *b) {
    return a->created_ms != b->created_ms ? a->created_ms > b->created_ms : strcmp(a->name, b->name) < 0;
}

const char *device_classes_backing(struct device_classes classes, const char *resource) {
    if (str_starts(resource, DEVICE_CLASS_RESOURCE_PREFIX))
        return resource + strlen(DEVICE_CLASS_RESOURCE_PREFIX);
    const struct device_class *best = NULL;
    for (size_t i = 0; i < classes.count; i++)
        if (str_eq(classes.items[i]->extended_resource, resource) && (!best || outranks(classes.items[i], best)))
            best = classes.items[i];
    return best ? best->name : NULL;
}

bool device_class_is_guarded(const char *name, struct strings suffixes) {
    for (size_t i = 0; i < suffixes.count; i++)
        if (str_ends(name, suffixes.items[i]))
            return true;
    return false;
}

bool device_class_is_guarded_accelerator(const char *name, struct strings suffixes) {
    for (size_t i = 0; i < suffixes.count; i++)
        if (str_ends(name, suffixes.items[i]) &&
            (!name_is_of_other_device(name) || name_is_of_other_device(suffixes.items[i])))
            return true;
    return false;
}
