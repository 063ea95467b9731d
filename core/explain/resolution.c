#include "explain/resolution.h"

#include "cluster/claims.h"
#include "cluster/kubevirt.h"
#include "cluster/nodes.h"
#include "explain/claim_check.h"
#include "explain/private.h"
#include "policy/views.h"

enum { MAX_ITEMS_NAMED = 16 };

struct work {
    struct explainer *explainer;
    const struct asked *asked;
    const struct resolver *resolver;
    struct resolution *resolution;
    struct buf *text;
};

static enum waiting object_to(const struct work *work, enum waiting waiting, const char *reason, const char *name,
                              const struct claim_record *record, size_t entry) {
    EXPLAIN(work->explainer, work->asked, reason, work->text, VALUE_TEXT("claim", name),
            VALUE_TEXT("claim_kind", kind_info[record ? record->kind : KIND_CLAIM].name),
            VALUE_TEXT("vmi", record ? record->claim.status.attached.vmi : NULL),
            VALUE_INTEGER("entry", (int64_t)entry));
    return waiting;
}

static bool is_taken(const struct resolver *resolver, const struct attachment *attached) {
    if (attached->vmi && !str_eq(attached->vmi, resolver->vmi->name))
        return true;
    return resolver->releasing && attached->uid && !str_eq(attached->uid, resolver->vmi->uid);
}

/* A held claim is not refused for waiting, for its node, for its class's deletion or for a withdrawn entitlement. */
static enum waiting resolve_held(const struct work *work, size_t entry) {
    const struct vmi *vmi = work->resolver->vmi;
    const char *name = vmi->references.items[entry].claim;
    for (size_t i = 0; i < vmi->references.count; i++)
        if (!vmi->references.items[i].claim && str_eq(name, template_claim_name(vmi->name, i).text))
            return object_to(work, WAITING_INVALID_REFERENCES, "claim_is_own_template", name, NULL, i);
    const struct claim_record *record = work->resolver->fresh ? work->resolver->fresh[entry] : NULL;
    record = record ? record : claim_of(claims_find(work->asked->tenant, name));
    if (!record || record->claim.deleting)
        return object_to(work, WAITING_CLAIM_MISSING, record ? "claim_deleted" : "claim_missing", name, record, entry);
    if (is_taken(work->resolver, &record->claim.status.attached))
        return object_to(work, WAITING_CLAIM_TAKEN, "claim_in_use", name, record, entry);
    if (record->claim.marked)
        return object_to(work, WAITING_INVALID_REFERENCES, "claim_is_template", name, record, entry);
    struct resolved *resolved = &work->resolution->entries[entry];
    *resolved = (struct resolved){.count = record->claim.count, .claim = record};
    buf_printf(work->text, "%s %s: ", kind_info[record->kind].name, name);
    return claim_check_class(work->explainer, work->asked, record->claim.class, false, &resolved->class, work->text);
}

static enum waiting resolve_template(const struct work *work, size_t entry) {
    const struct vmi *vmi = work->resolver->vmi;
    struct reference reference = vmi->references.items[entry];
    struct resolved *resolved = &work->resolution->entries[entry];
    struct claim_name name = template_claim_name(vmi->name, entry);
    const struct claim_record *record =
        work->resolver->releasing ? claim_of(claims_find(work->asked->tenant, name.text)) : NULL;
    if (record && !(record->claim.marked && str_eq(record->claim.owner_uid, vmi->uid)))
        return object_to(work, WAITING_NAME_TAKEN, "template_name_taken", name.text, record, entry);
    *resolved = (struct resolved){.count = reference.count, .claim = record};
    buf_printf(work->text, "claimTemplate %zu: ", entry);
    if (record && claim_is_charged(&record->claim) && str_eq(record->claim.class, reference.class))
        return claim_check_class(work->explainer, work->asked, reference.class, false, &resolved->class, work->text);
    enum waiting waiting =
        claim_check_class(work->explainer, work->asked, reference.class, true, &resolved->class, work->text);
    return waiting
               ? waiting
               : claim_check_entitlement(work->explainer, work->asked, resolved->class, reference.count, work->text);
}

static enum waiting resolve_entries(const struct work *work) {
    struct references references = work->resolver->vmi->references;
    enum waiting first = WAITING_NOT;
    for (size_t i = 0; i < references.count; i++) {
        size_t before = work->text->length;
        buf_puts(work->text, first ? "; " : "");
        enum waiting waiting = references.items[i].claim ? resolve_held(work, i) : resolve_template(work, i);
        work->resolution->entries[i].refused = waiting != WAITING_NOT;
        if (!waiting)
            buf_truncate(work->text, before);
        else if (!first || waiting < first)
            first = waiting;
    }
    return first;
}

static bool is_first_of_class(const struct resolution *resolution, size_t entry) {
    for (size_t i = 0; i < entry; i++)
        if (resolution->entries[i].class == resolution->entries[entry].class)
            return false;
    return true;
}

/* Explains a list of names, if there are more than `allowed`. */
static enum waiting object_to_items(const struct work *work, const char *reason, struct value items, size_t allowed,
                                    struct arena *arena) {
    bool too_many = items.table.count > allowed || arena->failed;
    items.table.count = (size_t)min64((int64_t)items.table.count, MAX_ITEMS_NAMED);
    if (too_many)
        EXPLAIN(work->explainer, work->asked, reason, work->text, items);
    arena_free(arena);
    return too_many ? WAITING_INVALID_REFERENCES : WAITING_NOT;
}

static enum waiting check_vgpu_classes(const struct work *work) {
    struct arena arena = {0};
    struct value names = VALUE_ITEMS("items", NULL, 0);
    for (size_t i = 0; i < work->resolution->count; i++)
        if (work->resolution->entries[i].class->vgpu && is_first_of_class(work->resolution, i))
            view_append(&names, VALUE_TEXT(NULL, work->resolution->entries[i].class->name), &arena);
    return object_to_items(work, "mixed_vgpu", names, 1, &arena);
}

static enum waiting check_class(const struct work *work, const struct class *class) {
    int64_t count = 0, largest = 0;
    bool templated = false;
    for (size_t i = 0; i < work->resolution->count; i++) {
        if (work->resolution->entries[i].class != class)
            continue;
        count += work->resolution->entries[i].count;
        templated |= !work->resolver->vmi->references.items[i].claim;
    }
    enum waiting waiting = claim_check_count(work->explainer, work->asked, class, count, work->text);
    if (waiting)
        return waiting;
    if (!kubevirt_allows(work->explainer->cluster, class->resource)) {
        explain_units(work->explainer, work->asked, "not_permitted", class, count, 0, work->text);
        return WAITING_INVALID_REFERENCES;
    }
    for (const struct offer *offer = class_record_of(class)->offers; offer && largest < count; offer = offer->next)
        largest = max64(largest, offer->allocatable / MILLI);
    if (!templated || count <= largest)
        return WAITING_NOT;
    explain_units(work->explainer, work->asked, "larger_than_nodes", class, count, largest, work->text);
    return WAITING_INVALID_REFERENCES;
}

/* Its position in the VMI's list of GPUs; the length of that if it is not there. */
static size_t find_gpu(const struct vmi *vmi, size_t entry, int64_t unit, const char *resource) {
    struct claim_name name = reference_gpu_name(entry, unit);
    size_t i = 0;
    while (i < vmi->gpus.count &&
           !(str_eq(vmi->gpus.items[i].name, name.text) && str_eq(vmi->gpus.items[i].resource, resource)))
        i++;
    return i;
}

bool resolution_listed(const struct vmi *vmi, size_t entry, int64_t unit, const char *resource) {
    return find_gpu(vmi, entry, unit, resource) < vmi->gpus.count;
}

static bool is_of_a_class(const struct explainer *explainer, const char *resource) {
    return classes_have_resource(explainer->pricing->classes, resource);
}

/* *missing is how many units of the references its list of GPUs lacks. */
static enum waiting check_own_gpus(const struct work *work, int64_t *missing) {
    const struct vmi *vmi = work->resolver->vmi;
    bool expected[MAX_VMI_UNITS + 1] = {false};
    for (size_t entry = 0; entry < work->resolution->count; entry++) {
        const struct resolved *resolved = &work->resolution->entries[entry];
        for (int64_t unit = 0; unit < resolved->count; unit++) {
            size_t i = find_gpu(vmi, entry, unit, resolved->class->resource);
            if (i < vmi->gpus.count)
                expected[i] = true;
            else
                ++*missing;
        }
    }
    struct arena arena = {0};
    struct value items = VALUE_ITEMS("items", NULL, 0);
    for (size_t i = 0; i < vmi->gpus.count; i++)
        if (!expected[i])
            view_append(&items, VALUE_TEXT(NULL, arena_printf(&arena, "gpus %.64s", vmi->gpus.items[i].name)), &arena);
    for (size_t i = 0; i < vmi->host_devices.count; i++)
        if (is_of_a_class(work->explainer, vmi->host_devices.items[i].resource))
            view_append(&items,
                        VALUE_TEXT(NULL, arena_printf(&arena, "hostDevices %.64s", vmi->host_devices.items[i].name)),
                        &arena);
    for (size_t i = 0; i < vmi->resources.count; i++)
        if (is_of_a_class(work->explainer, vmi->resources.items[i]))
            view_append(&items, VALUE_TEXT(NULL, arena_printf(&arena, "resources %s", vmi->resources.items[i])),
                        &arena);
    return object_to_items(work, "own_gpus", items, 0, &arena);
}

enum waiting resolve(struct explainer *explainer, const struct asked *asked, const struct resolver *resolver,
                     struct resolution *resolution, struct buf *text) {
    const struct work work = {explainer, asked, resolver, resolution, text};
    struct references references = resolver->vmi->references;
    *resolution = (struct resolution){.count = references.count};
    if (references.count == 0) {
        EXPLAIN(explainer, asked, references.error ? "bad_annotation" : "references_changed", text,
                VALUE_TEXT("cause", references.error));
        return WAITING_INVALID_REFERENCES;
    }
    enum waiting waiting = resolve_entries(&work);
    waiting = waiting ? waiting : check_vgpu_classes(&work);
    int64_t units = 0, missing = 0;
    for (size_t i = 0; !waiting && i < resolution->count; i++) {
        units += resolution->entries[i].count;
        if (is_first_of_class(resolution, i))
            waiting = check_class(&work, resolution->entries[i].class);
    }
    if (!waiting && units > MAX_VMI_UNITS) {
        EXPLAIN(explainer, asked, "too_many_gpus", text, VALUE_INTEGER("most", MAX_VMI_UNITS));
        return WAITING_INVALID_REFERENCES;
    }
    waiting = waiting ? waiting : check_own_gpus(&work, &missing);
    if (!waiting && missing && resolver->releasing) {
        EXPLAIN(explainer, asked, "references_changed", text, VALUE_NIL(NULL));
        return WAITING_INVALID_REFERENCES;
    }
    return waiting;
}

size_t resolution_classes(const struct explainer *explainer, const struct tenant *tenant, struct references references,
                          const struct class *classes[MAX_REFERENCES]) {
    size_t count = 0;
    for (size_t i = 0; i < references.count; i++) {
        const struct claim_record *record = claim_of(claims_find(tenant, references.items[i].claim));
        classes[count] =
            classes_find(explainer->pricing->classes, record ? record->claim.class : references.items[i].class);
        count += classes[count] != NULL;
    }
    return count;
}
