#include "sync/pod_addresses.h"

#include <stdlib.h>

#include "base/text.h"
#include "codec/fields.h"
#include "codec/pod.h"

enum { FAMILIES = 2, REMEMBERED = 64, SAMPLE = 64 };
enum { NO_TENANT = 0, UNKNOWN_TENANT = 1 };

/* One address of a pod, or one podCIDR of a node. Every pod of the cluster has one, and uthash would triple its size.
 */
struct entry {
    uint64_t owner; /* A digest of a pod's uid, or the same as `node`. */
    struct address address;
    uint32_t node; /* A digest of its name. */
    union {
        uint32_t tenant; /* Of a pod. */
        uint32_t bits;   /* Of a podCIDR. */
    };
};

struct table {
    struct buf current, listed; /* Entries. The current ones are in the order of their owners. */
    bool listing;
};

struct pod_addresses {
    const char *own_namespace;
    struct table pods, nodes;
    /* A search reads every entry, and the few addresses of the API servers are asked about at each review. */
    struct answer {
        struct address address;
        uint32_t tenant;
        bool valid;
    } answers[REMEMBERED];
};

struct pod_addresses *pod_addresses_new(const char *own_namespace) {
    struct pod_addresses *addresses = calloc(1, sizeof *addresses);
    if (addresses)
        addresses->own_namespace = own_namespace;
    return addresses;
}

void pod_addresses_free(struct pod_addresses *addresses) {
    if (!addresses)
        return;
    buf_free(&addresses->pods.current);
    buf_free(&addresses->pods.listed);
    buf_free(&addresses->nodes.current);
    buf_free(&addresses->nodes.listed);
    free(addresses);
}

static struct table *table_of(struct pod_addresses *addresses, enum kind kind) {
    return kind == KIND_POD ? &addresses->pods : kind == KIND_NODE ? &addresses->nodes : NULL;
}

static struct entry *entries_of(const struct table *table) {
    return (struct entry *)(void *)table->current.data;
}

static size_t count_of(const struct table *table) {
    return table->current.length / sizeof(struct entry);
}

/* The owner's entries, or where they would be, are from *first on. Returns their number. */
static size_t find_owner(const struct table *table, uint64_t owner, size_t *first) {
    size_t low = 0, high = count_of(table), count = 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries_of(table)[middle].owner < owner)
            low = middle + 1;
        else
            high = middle;
    }
    while (low + count < count_of(table) && entries_of(table)[low + count].owner == owner)
        count++;
    *first = low;
    return count;
}

static uint64_t digest_of(const char *text) {
    return text_digest(text, strlen(text));
}

static struct answer *answer_for(struct pod_addresses *addresses, struct address address) {
    return &addresses->answers[text_digest((const char *)&address, sizeof address) % REMEMBERED];
}

static void forget_answers(struct pod_addresses *addresses) {
    memset(addresses->answers, 0, sizeof addresses->answers);
}

static void forget_answers_of(struct pod_addresses *addresses, const struct table *table, const struct entry *entries,
                              size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (table == &addresses->pods && entries[i].tenant != NO_TENANT)
            answer_for(addresses, entries[i].address)->valid = false;
        else
            forget_answers(addresses);
    }
}

static bool replace(struct pod_addresses *addresses, struct table *table, const struct entry *with, size_t count) {
    size_t first, before = find_owner(table, with->owner, &first), total = count_of(table);
    if (before == count && (!count || memcmp(entries_of(table) + first, with, count * sizeof *with) == 0))
        return true;
    if (count > before)
        buf_add(&table->current, with, (count - before) * sizeof *with);
    if (table->current.failed)
        return false;
    struct entry *at = entries_of(table) + first;
    forget_answers_of(addresses, table, at, before);
    forget_answers_of(addresses, table, with, count);
    memmove(at + count, at + before, (total - first - before) * sizeof *at);
    memcpy(at, with, count * sizeof *at);
    buf_truncate(&table->current, (total - before + count) * sizeof *at);
    return true;
}

/* A pod that has finished keeps its address in its status, but another may have it by now. */
static size_t decode_pod(const struct pod_addresses *addresses, const cJSON *pod, struct entry *entries) {
    const char *namespace = str_or(json_text(pod, "metadata.namespace"), ""), *node = json_text(pod, "spec.nodeName");
    bool trusted = str_eq(namespace, "kube-system") || str_eq(namespace, addresses->own_namespace);
    entries[0] = entries[1] = (struct entry){digest_of(str_or(json_text(pod, "metadata.uid"), "")),
                                             .node = (uint32_t)digest_of(str_or(node, "")),
                                             .tenant = trusted ? NO_TENANT : (uint32_t)digest_of(namespace) | 2};
    if (json_true(pod, "spec.hostNetwork") || pod_is_finished(pod))
        return 0;
    size_t count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, json_list(pod, "status.podIPs"))
        count += count < FAMILIES && address_parse(str_or(json_text(item, "ip"), ""), &entries[count].address);
    return count ? count : trusted && node; /* With the address ::, for one that is not reported yet. */
}

/* Most network plugins give the first two addresses of a podCIDR to the node itself. */
static bool is_for_node(const struct entry *range, struct address address) {
    return cidr_has((struct cidr){range->address, ADDRESS_BITS - 1}, address);
}

/* The API server may call from its node's address among the pods. Cilium picks that one at random, OVN-Kubernetes takes
 * the third of a range, and Calico names its tunnels'. */
static bool has_address_among_pods(const cJSON *node, const struct entry *ranges, size_t count) {
    static const char *const tunnels[] = {
        "projectcalico.org/IPv4IPIPTunnelAddr",         "projectcalico.org/IPv4VXLANTunnelAddr",
        "projectcalico.org/IPv6VXLANTunnelAddr",        "projectcalico.org/IPv4WireguardInterfaceAddr",
        "projectcalico.org/IPv6WireguardInterfaceAddr",
    };
    for (size_t i = 0; i < ARRAY_LEN(tunnels); i++) {
        struct address address;
        bool among_pods = address_parse(str_or(decode_annotation(node, tunnels[i]), ""), &address);
        for (size_t j = 0; j < count && among_pods; j++)
            among_pods = !is_for_node(&ranges[j], address);
        if (among_pods)
            return true;
    }
    return decode_annotation(node, "k8s.ovn.org/node-subnets") ||
           str_eq(json_text(decode_condition(json_get(node, "status"), "NetworkUnavailable"), "reason"), "CiliumIsUp");
}

static size_t decode_node(const cJSON *node, struct entry *entries) {
    uint32_t name = (uint32_t)digest_of(str_or(json_text(node, "metadata.name"), ""));
    entries[0] = entries[1] = (struct entry){name, .node = name};
    size_t count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, json_list(node, "spec.podCIDRs")) {
        struct cidr cidr;
        if (count < FAMILIES && cidr_parse(str_or(cJSON_GetStringValue(item), ""), &cidr))
            entries[count++] = (struct entry){name, cidr.first, name, .bits = cidr.bits};
    }
    return has_address_among_pods(node, entries, count) ? 0 : count;
}

bool pod_addresses_put(struct pod_addresses *addresses, enum kind kind, const cJSON *object, bool removed) {
    struct table *table = table_of(addresses, kind);
    if (!table)
        return true;
    struct entry entries[FAMILIES];
    size_t count = kind == KIND_POD ? decode_pod(addresses, object, entries) : decode_node(object, entries);
    if (!table->listing)
        return replace(addresses, table, entries, removed ? 0 : count);
    if (count)
        buf_add(&table->listed, entries, count * sizeof *entries);
    return !table->listed.failed;
}

void pod_addresses_list_begin(struct pod_addresses *addresses, enum kind kind) {
    struct table *table = table_of(addresses, kind);
    if (!table)
        return;
    buf_free(&table->listed);
    table->listing = true;
}

static int compare_owners(const void *a, const void *b) {
    uint64_t first = ((const struct entry *)a)->owner, second = ((const struct entry *)b)->owner;
    return (first > second) - (first < second);
}

void pod_addresses_list_end(struct pod_addresses *addresses, enum kind kind) {
    struct table *table = table_of(addresses, kind);
    if (!table)
        return;
    buf_free(&table->current);
    *table = (struct table){.current = table->listed};
    if (count_of(table))
        qsort(entries_of(table), count_of(table), sizeof(struct entry), compare_owners);
    forget_answers(addresses);
}

static const struct entry *find_range(const struct table *nodes, size_t first, size_t count, struct address address) {
    for (size_t i = first; i < first + count; i++)
        if (cidr_has((struct cidr){entries_of(nodes)[i].address, entries_of(nodes)[i].bits}, address))
            return &entries_of(nodes)[i];
    return NULL;
}

/* Calico, for one, hands out addresses with no regard for podCIDRs. The order of the digests makes a fair sample. */
static bool pods_follow_ranges(const struct pod_addresses *addresses) {
    int votes = 0;
    for (size_t i = 0; i < count_of(&addresses->pods) && i < SAMPLE; i++) {
        const struct entry *pod = &entries_of(&addresses->pods)[i];
        size_t first, count = find_owner(&addresses->nodes, pod->node, &first);
        if (!address_equal(pod->address, (struct address){0}))
            votes += find_range(&addresses->nodes, first, count, pod->address) ? 1 : -1;
    }
    return votes > 0;
}

static uint32_t search(const struct pod_addresses *addresses, struct address address) {
    const struct entry *range = find_range(&addresses->nodes, 0, count_of(&addresses->nodes), address);
    bool unreported = range && !is_for_node(range, address) && pods_follow_ranges(addresses);
    uint32_t tenant = NO_TENANT;
    for (size_t i = 0; i < count_of(&addresses->pods); i++) {
        const struct entry *pod = &entries_of(&addresses->pods)[i];
        if (address_equal(pod->address, address)) {
            if (pod->tenant == NO_TENANT) /* Another pod's status may still have the address. */
                return NO_TENANT;
            tenant = pod->tenant;
        } else if (unreported && pod->node == range->node && address_equal(pod->address, (struct address){0})) {
            unreported = false; /* A new konnectivity agent, perhaps. */
        }
    }
    return tenant ? tenant : unreported ? UNKNOWN_TENANT : NO_TENANT;
}

uint32_t pod_addresses_tenant(struct pod_addresses *addresses, struct address address) {
    struct answer *answer = answer_for(addresses, address);
    if (!answer->valid || !address_equal(answer->address, address))
        *answer = (struct answer){address, search(addresses, address), true};
    return answer->tenant;
}
