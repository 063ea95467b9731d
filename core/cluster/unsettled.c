#include "cluster/unsettled.h"

#include "base/text.h"
#include "cluster/private.h"

/* Kubernetes keeps so much of a generateName, and adds five characters. */
enum { GENERATED_KEPT = 58, GENERATED_ADDED = 5 };

enum { REMEMBERED_MS = 20 * MINUTE_MS };    /* Longer than a ReplicaSet's longest back-off. */
enum { EXPIRED_AFTER_MS = 30 * SECOND_MS }; /* A hold that lasts so long has waited in vain for its pod. */

static uint64_t of_generate_name(const char *generate_name) {
    return text_digest(generate_name, strnlen(generate_name, GENERATED_KEPT));
}

static uint64_t of_name(const char *name) {
    return text_digest(name, (size_t)max64(0, (int64_t)strlen(name) - GENERATED_ADDED));
}

struct unsettled_holds unsettled_find(const struct cluster *cluster, const char *namespace, const char *generate_name) {
    struct unsettled_holds found = {0};
    uint64_t prefix = of_generate_name(generate_name);
    for (const struct hold *hold = ledger_holds(cluster->ledger); hold; hold = hold->hh.next) {
        const struct hold_subject *subject = &hold->subject;
        if (!hold->charged || subject->base || !str_eq(subject->namespace, namespace) ||
            !str_eq(subject->resource, kind_info[KIND_POD].resource) || of_name(subject->name) != prefix)
            continue;
        found.count++;
        if (!found.oldest || hold->seen_at_ms < found.oldest->seen_at_ms)
            found.oldest = hold;
    }
    return found;
}

static struct unsettled *entries_of(const struct cluster *cluster, const char *namespace) {
    const struct tenant *tenant = tenants_find(cluster, namespace);
    return tenant ? tenant->unsettled : NULL;
}

static void note(struct cluster *cluster, const char *namespace, uint64_t prefix) {
    struct tenant *tenant = tenants_find(cluster, namespace);
    if (!tenant || (!tenant->unsettled && !(tenant->unsettled = calloc(MAX_UNSETTLED, sizeof *tenant->unsettled))))
        return;
    struct unsettled noted = {prefix, .until_ms = cluster->now.ms + REMEMBERED_MS}, *slot = tenant->unsettled;
    for (struct unsettled *each = slot; each != tenant->unsettled + MAX_UNSETTLED && slot->prefix != noted.prefix;
         each++)
        if (each->prefix == noted.prefix || each->until_ms < slot->until_ms)
            slot = each;
    noted.came_again = slot->prefix == prefix && slot->came_again;
    *slot = noted;
}

void unsettled_note(struct cluster *cluster, const char *namespace, const char *generate_name) {
    note(cluster, namespace, of_generate_name(generate_name));
}

void unsettled_note_removal(struct cluster *cluster, const struct hold *hold) {
    const struct hold_subject *subject = &hold->subject;
    if (!subject->base && cluster->now.ms >= hold->seen_at_ms + EXPIRED_AFTER_MS &&
        str_eq(subject->resource, kind_info[KIND_POD].resource) &&
        accounts_look(cluster, hold, &(rv_t){0}) == SIGHTED_NOTHING)
        note(cluster, subject->namespace, of_name(subject->name));
}

void unsettled_forget(struct cluster *cluster, const char *namespace, const char *pod) {
    struct unsettled *entries = entries_of(cluster, namespace);
    for (size_t i = 0; entries && i < MAX_UNSETTLED; i++)
        if (entries[i].prefix == of_name(pod))
            entries[i] = (struct unsettled){0};
}

bool unsettled_in(struct cluster *cluster, const char *namespace, const char *generate_name) {
    struct unsettled *entries = entries_of(cluster, namespace);
    bool any = false;
    for (size_t i = 0; entries && i < MAX_UNSETTLED; i++) {
        if (entries[i].until_ms <= cluster->now.ms)
            continue;
        if (entries[i].prefix == of_generate_name(generate_name))
            entries[i] = (struct unsettled){entries[i].prefix, cluster->now.ms + REMEMBERED_MS, true};
        any |= entries[i].came_again;
    }
    return any;
}
