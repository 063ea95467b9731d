#include "cli/init/classes.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "cli/shared/lists.h"
#include "cli/shared/output.h"
#include "codec/kinds.h"
#include "model/accelerator.h"
#include "model/key.h"

/* Node labels, by preference. One that starts with a dot follows the resource's name, as in
 * nvidia.com/mig-1g.5gb.product. The last only keep apart nodes that the others cannot. */
static const struct node_label {
    const char *key;
    enum role { MODEL, PARTITION, SHARES, POOL } role;
} NODE_LABELS[] = {
    {".product", MODEL},
    {".product-name", MODEL},
    {"cloud.google.com/gke-accelerator", MODEL},
    {"karpenter.k8s.aws/instance-gpu-name", MODEL},
    {"eks.amazonaws.com/instance-gpu-name", MODEL},
    {"karpenter.azure.com/sku-gpu-name", MODEL},
    {"cloud.google.com/gke-gpu-partition-size", PARTITION},
    {"amd.com/compute-memory-partition", PARTITION},
    {"cloud.google.com/gke-max-shared-clients-per-gpu", SHARES},
    {".replicas", SHARES},
    {"nvidia.com/device-plugin.config", POOL},
    {"cloud.google.com/gke-nodepool", POOL},
    {"node.kubernetes.io/instance-type", POOL},
};
enum { NODE_LABEL_COUNT = ARRAY_LEN(NODE_LABELS), NAME_ROOM = LABEL_MAX - 8 };

/* One resource of one node. */
struct offer {
    const struct node *node;
    const char *values[NODE_LABEL_COUNT];
    const char *model, *name; /* NULL and the resource's, if no label tells. */
    struct weight weight;
};

struct proposal {
    const char *resource;
    struct offer offer;
    struct labels selector;
    size_t nodes;
    int64_t units;
    const struct taint *taint;
};

struct plan {
    const struct inventory *inventory;
    struct arena *arena;
    struct buf *yaml;
    const char *resource, *keys[NODE_LABEL_COUNT], *count_key;
    struct proposal *proposals;
    size_t count;
    struct amounts names;
};

void init_comment(struct buf *yaml, const char *format, ...) {
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    buf_puts(yaml, "# ");
    output_put_harmless(yaml, buf_text(&text));
    buf_putc(yaml, '\n');
    yaml->failed |= text.failed;
    buf_free(&text);
}

void init_member(struct buf *yaml, int indent, const char *key, const char *text) {
    buf_printf(yaml, "%*s", indent, "");
    output_put_yaml_text(yaml, key);
    buf_puts(yaml, ": ");
    output_put_yaml_text(yaml, text);
    buf_putc(yaml, '\n');
}

/* Of NVIDIA-A100-PCIE: nvidia-a100-pcie, a100-pcie, and a100, which ends with the first word that has a digit. */
enum cut { WHOLE, MAKERLESS, BRIEF };

static const char *slug(const char *text, enum cut cut, struct arena *arena) {
    static const char *makers[] = {"nvidia", "tesla", "geforce", "amd", "instinct"};
    char name[NAME_ROOM + 1] = "", word[NAME_ROOM + 1];
    while (*text) {
        size_t length = 0, at = strlen(name);
        for (; isalnum((unsigned char)*text); text++)
            if (length < NAME_ROOM)
                word[length++] = (char)tolower((unsigned char)*text);
        word[length] = '\0';
        text += *text != '\0';
        if (!length || (cut != WHOLE && strings_have((struct strings){makers, ARRAY_LEN(makers)}, word)) ||
            at + length >= NAME_ROOM)
            continue;
        if (at)
            name[at++] = '-';
        memcpy(name + at, word, length + 1);
        if (cut == BRIEF && strpbrk(word, "0123456789"))
            break;
    }
    return *name ? str_or(arena_strdup(arena, name), "") : "gpu";
}

static const char *first_value(const struct offer *offer, enum role role) {
    for (size_t i = 0; i < NODE_LABEL_COUNT; i++)
        if (NODE_LABELS[i].role == role && offer->values[i])
            return offer->values[i];
    return NULL;
}

static struct offer read_offer(const struct plan *plan, const struct init_node *node) {
    struct arena *arena = plan->arena;
    struct offer offer = {.node = &node->node};
    const char *tail = strchr(plan->resource, '/') + 1;
    bool mig = str_starts(tail, "mig-"), plain = str_eq(tail, "gpu") || str_eq(tail, "gpu.shared");
    for (size_t i = 0; i < NODE_LABEL_COUNT; i++)
        offer.values[i] = labels_get(offer.node->labels, plan->keys[i]);
    struct unit unit = {node, plan->resource, .devices = labels_get(offer.node->labels, plan->count_key)};
    if (mig || plain || init_is_amd_partition(plan->resource)) {
        unit.model = offer.model = first_value(&offer, MODEL);
        unit.partition = first_value(&offer, PARTITION);
        unit.shares = first_value(&offer, SHARES);
    }
    offer.name = offer.model || mig ? slug(str_or(offer.model, "mig"), BRIEF, arena) : slug(tail, WHOLE, arena);
    if (plain && !offer.model)
        offer.name = str_or(arena_printf(arena, "%.*s-gpu", (int)strcspn(plan->resource, "./"), plan->resource), "");
    unit.name = offer.name;
    offer.weight = init_weigh(&unit, arena);
    return offer;
}

struct spread {
    size_t having;
    const char *first;
    bool varies;
};

static struct spread spread_of(const struct offer *offers, size_t count, const char *key) {
    struct spread spread = {0};
    for (size_t i = 0; i < count; i++) {
        const char *value = labels_get(offers[i].node->labels, key);
        spread.having += value != NULL;
        spread.first = str_or(spread.first, value);
        spread.varies |= value && !str_eq(value, spread.first);
    }
    return spread;
}

static struct labels selecting(struct labels selector, const char *key, const char *value, struct arena *arena) {
    struct labels more = {ARENA_NEW(arena, struct label, selector.count + 1), 0};
    if (!more.items || labels_get(selector, key))
        return selector;
    for (; more.count < selector.count; more.count++)
        more.items[more.count] = selector.items[more.count];
    more.items[more.count++] = (struct label){key, value};
    labels_sort(&more);
    return more;
}

/* Narrows the selector until it is apart from the class's. False if these nodes have no label for that. */
static bool keep_apart(struct labels *selector, const struct class *class, const struct offer *offers, size_t count,
                       struct arena *arena) {
    for (size_t i = 0; i < class->node_selector.count && !labels_disjoint(*selector, class->node_selector); i++) {
        struct label label = class->node_selector.items[i];
        struct spread spread = spread_of(offers, count, label.key);
        if (spread.having == count && !spread.varies && !str_eq(spread.first, label.value))
            *selector = selecting(*selector, label.key, spread.first, arena);
    }
    return labels_disjoint(*selector, class->node_selector);
}

static void leave_out(const struct plan *plan, const struct offer *first, size_t count, const char *other) {
    init_comment(plan->yaml,
                 "No class is proposed for %s on node %s (such nodes: %zu): no label keeps it apart from %s.",
                 plan->resource, first->node->name, count, other);
}

static void propose(struct plan *plan, const struct offer *offers, size_t count, struct labels selector) {
    /* The model is always selected, so that the next kind of GPU does not fall into this class. */
    for (size_t i = 0; offers->model && NODE_LABELS[i].role == MODEL; i++) {
        if (spread_of(offers, count, plan->keys[i]).having == count) {
            selector = selecting(selector, plan->keys[i], offers->values[i], plan->arena);
            break;
        }
    }
    for (size_t i = 0; i < plan->inventory->class_count; i++) {
        const struct class *class = &plan->inventory->classes[i];
        if (str_eq(class->resource, plan->resource) && !keep_apart(&selector, class, offers, count, plan->arena)) {
            leave_out(plan, offers, count, class->name);
            return;
        }
    }
    struct proposal proposal = {plan->resource, *offers, selector, .nodes = count};
    for (size_t i = 0; i < count; i++) {
        const struct node *node = offers[i].node;
        struct weight own = offers[i].weight, *common = &proposal.offer.weight;
        if (own.milli != common->milli)
            *common =
                (struct weight){max64(own.milli, common->milli), "", " Its size differs between these nodes.", true};
        common->unknown |= own.unknown;
        proposal.units = quantity_add(proposal.units, amounts_get(node->allocatable, plan->resource));
        for (size_t t = 0; t < node->taint_count; t++)
            if (str_eq(node->taints[t].key, plan->resource) || str_eq(node->taints[t].key, "nvidia.com/gpu"))
                proposal.taint = &node->taints[t];
    }
    LIST_APPEND(plan->arena, plan->proposals, plan->count, proposal);
}

static bool are_alike(const struct plan *plan, const struct offer *offers, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!str_eq(offers[i].name, offers->name) || !str_eq(offers[i].weight.detail, offers->weight.detail) ||
            offers[i].weight.milli != offers->weight.milli)
            return false;
    for (size_t i = 0; offers->model && NODE_LABELS[i].role == MODEL; i++)
        if (spread_of(offers, count, plan->keys[i]).varies)
            return false;
    return true;
}

/* Classes on one resource need a label with different values, so unlike nodes are split by one label at a time: the one
 * that most of them have. Each level uses up a label, which bounds the recursion. */
static void split(struct plan *plan, struct offer *offers, size_t count,
                  struct labels selector) { // NOLINT(misc-no-recursion)
    size_t best = 0, most = 0, start = 0;
    for (size_t i = 0; i < NODE_LABEL_COUNT; i++) {
        struct spread spread = spread_of(offers, count, plan->keys[i]);
        if (spread.having > most && (spread.varies || spread.having < count)) {
            best = i;
            most = spread.having;
        }
    }
    if (!most || are_alike(plan, offers, count)) {
        propose(plan, offers, count, selector);
        return;
    }
    while (start < most) {
        const char *value = NULL;
        for (size_t i = start; i < count; i++) /* The least first, so that the order of the nodes plays no part. */
            if (offers[i].values[best] && (!value || strcmp(offers[i].values[best], value) < 0))
                value = offers[i].values[best];
        size_t end = start;
        for (size_t i = start; i < count; i++) {
            struct offer offer = offers[i];
            if (value && str_eq(offer.values[best], value)) {
                offers[i] = offers[end];
                offers[end++] = offer;
            }
        }
        split(plan, offers + start, end - start, selecting(selector, plan->keys[best], value, plan->arena));
        start = end;
    }
    if (most < count)
        leave_out(plan, offers + most, count - most, "the other classes");
}

static void plan_resource(struct plan *plan, const char *resource) {
    const struct inventory *inventory = plan->inventory;
    const char *labelled = init_is_amd_partition(resource) ? "amd.com/gpu" : resource;
    int stem = (int)(strlen(labelled) - (str_ends(labelled, ".shared") ? strlen(".shared") : 0));
    plan->resource = resource;
    plan->count_key = arena_printf(plan->arena, "%.*s.count", stem, labelled);
    for (size_t i = 0; i < NODE_LABEL_COUNT; i++)
        plan->keys[i] = *NODE_LABELS[i].key == '.'
                            ? arena_printf(plan->arena, "%.*s%s", stem, labelled, NODE_LABELS[i].key)
                            : NODE_LABELS[i].key;
    struct offer *offers = ARENA_NEW(plan->arena, struct offer, inventory->node_count);
    size_t count = 0;
    for (size_t i = 0; i < inventory->node_count && !plan->arena->failed; i++) {
        const struct node *node = &inventory->nodes[i].node;
        bool wanted = amounts_get(node->allocatable, resource) > 0;
        for (size_t c = 0; wanted && c < inventory->class_count; c++)
            wanted = !str_eq(inventory->classes[c].resource, resource) ||
                     !class_serves(&inventory->classes[c], node->labels);
        if (wanted)
            offers[count++] = read_offer(plan, &inventory->nodes[i]);
    }
    if (count && !plan->arena->failed)
        split(plan, offers, count, (struct labels){0});
}

static void put_head(struct plan *plan, const char *wanted) {
    const char *name = wanted;
    for (int i = 2; name && amounts_find(plan->names, name); i++)
        name = arena_printf(plan->arena, "%s-%d", wanted, i);
    if (!name || !amounts_slot(&plan->names, name, plan->arena))
        return;
    buf_puts(plan->yaml, "apiVersion: " GPU_API "\nkind: GPUClass\nmetadata:\n");
    init_member(plan->yaml, 2, "name", name);
    buf_puts(plan->yaml, "spec:\n");
}

/* The brief name, unless another model has it too, as the A100s with 40 and 80 GB do. */
static const char *name_of(const struct plan *plan, const struct offer *offer) {
    bool shared = false;
    for (const struct proposal *other = plan->proposals; other < plan->proposals + plan->count; other++)
        shared |= str_eq(other->offer.name, offer->name) && str_eq(other->offer.weight.detail, offer->weight.detail) &&
                  !str_eq(other->offer.model, offer->model);
    const char *brief = arena_printf(plan->arena, "%s%s", offer->name, offer->weight.detail);
    shared |= brief && amounts_find(plan->names, brief);
    return shared && offer->model ? slug(offer->model, MAKERLESS, plan->arena)
                                  : slug(str_or(brief, ""), WHOLE, plan->arena);
}

static void put_proposal(struct plan *plan, const struct proposal *proposal) {
    struct buf *yaml = plan->yaml;
    const struct offer *offer = &proposal->offer;
    buf_puts(yaml, "---\n");
    init_comment(yaml, "%s of %s on %zu node%s.%s%s", quantity_format(proposal->units).text, proposal->resource,
                 proposal->nodes, proposal->nodes == 1 ? "" : "s", offer->weight.reason,
                 !offer->model && str_ends(proposal->resource, "/gpu") ? " No label names the model." : "");
    if (offer->weight.unknown)
        init_comment(yaml, "How many units share a device is unknown, so this weight is the most that one can be.");
    put_head(plan, name_of(plan, offer));
    if (offer->model && *offer->model)
        init_member(yaml, 2, "model", offer->model);
    const char *key = offer->model ? arena_printf(plan->arena, "%s.memory", proposal->resource) : NULL;
    long mebibytes = strtol(str_or(key ? labels_get(offer->node->labels, key) : NULL, ""), NULL, 10);
    if (mebibytes > 0 && mebibytes <= INT32_MAX)
        buf_printf(yaml, "  memory: %ldMi\n", mebibytes);
    buf_printf(yaml, "  weight: %s\n  source:\n    devicePlugin:\n", quantity_format(offer->weight.milli).text);
    init_member(yaml, 6, "resourceName", proposal->resource);
    buf_puts(yaml, proposal->selector.count ? "  nodeSelector:\n" : "");
    for (size_t i = 0; i < proposal->selector.count; i++)
        init_member(yaml, 4, proposal->selector.items[i].key, proposal->selector.items[i].value);
    if (proposal->taint) {
        buf_puts(yaml, "  tolerations:\n    - operator: Exists\n");
        init_member(yaml, 6, "key", proposal->taint->key);
    }
}

void init_put_classes(struct buf *yaml, const struct inventory *inventory, const struct settings *settings) {
    struct plan plan = {inventory, inventory->arena, .yaml = yaml};
    amounts_slot(&plan.names, KEY_TOTAL_NAME, plan.arena);
    for (size_t i = 0; i < inventory->class_count; i++) {
        amounts_slot(&plan.names, inventory->classes[i].name, plan.arena);
        init_comment(yaml, "GPUClass %s exists, and is left alone.", inventory->classes[i].name);
    }
    struct amounts seen = {0};
    for (size_t i = 0; i < inventory->node_count; i++) {
        struct amounts units = inventory->nodes[i].node.allocatable;
        for (size_t r = 0; r < units.count && seen.count < AMOUNTS_MAX; r++)
            if (resource_is_guarded_accelerator(units.items[r].name, settings->resource_prefixes) &&
                !amounts_find(seen, units.items[r].name) && amounts_slot(&seen, units.items[r].name, plan.arena))
                plan_resource(&plan, units.items[r].name);
    }
    for (size_t i = 0; i < plan.count && !plan.arena->failed; i++)
        put_proposal(&plan, &plan.proposals[i]);
    for (size_t i = 0; i < inventory->device_classes.count; i++) {
        const char *name = inventory->device_classes.items[i];
        bool mig = str_starts(name, "mig.");
        buf_puts(yaml, "---\n");
        init_comment(yaml, "The devices of DeviceClass %s.%s", name,
                     mig ? " They weigh as the smallest MIG profile: raise that if yours are larger." : "");
        put_head(&plan, slug(str_or(arena_printf(plan.arena, "dra-%.*s",
                                                 (int)strlen(name) - (str_ends(name, ".com") ? 4 : 0), name),
                                    ""),
                             WHOLE, plan.arena));
        buf_printf(yaml, "  weight: %s\n  source:\n    dra:\n", quantity_format(mig ? MILLI / 7 : MILLI).text);
        init_member(yaml, 6, "deviceClassName", name);
    }
}
