/* resolution.h: what a VMI's references come to. Its webhook asks at admission, and the binder again at release, since
 * a tenant can edit the annotation in between. */
#pragma once

#include "codec/kubevirt.h"
#include "explain/explain.h"

/* Good until the cache next changes. */
struct resolution {
    struct resolved {
        const struct class *class;
        int64_t count;
        const struct claim_record *claim; /* The held one, or a template's own once it exists. */
        bool refused;                     /* This entry is among the problems. */
    } entries[MAX_REFERENCES];
    size_t count;
};

struct resolver {
    const struct vmi *vmi;
    bool releasing;
    /* Optional, by entry: a version of a held claim that was read from the API server, and replaces the cache's. */
    struct claim_record *const *fresh;
};

/* WAITING_NOT, or the first reason that applies, with the words appended to `text`. */
enum waiting resolve(struct explainer *explainer, const struct asked *asked, const struct resolver *resolver,
                     struct resolution *resolution, struct buf *text);

/* Whether the VMI's list of GPUs has this unit of an entry. */
bool resolution_listed(const struct vmi *vmi, size_t entry, int64_t unit, const char *resource);

/* The classes of the entries that have one, in order. Returns how many. */
size_t resolution_classes(const struct explainer *explainer, const struct tenant *tenant, struct references references,
                          const struct class *classes[MAX_REFERENCES]);
