#include "codec/resource_claim.h"

#include "base/strings.h"
#include "codec/gate.h"
#include "codec/kinds.h"

/* In v1beta1 a request's fields stand on the request. The items of a list have no apiVersion, and go by their shape. */
static const cJSON *exact_part(const char *api_version, const cJSON *request) {
    const cJSON *exactly = json_map(request, "exactly");
    return (api_version ? str_eq(api_version, DRA_GROUP "v1beta1") : !exactly) ? request : exactly;
}

static const char *skip_numbered(const char *text, const char *word) {
    size_t digits = text && str_starts(text, word) ? strspn(text + strlen(word), "0123456789") : 0;
    return digits ? text + strlen(word) + digits : NULL;
}

static bool is_schedulers_name(const char *name) {
    return str_eq(skip_numbered(skip_numbered(name, "container-"), "-request-"), "");
}

static int64_t count_of(const cJSON *alternative, const char *request_name, struct resource_claim *claim) {
    const char *mode = str_or(json_text(alternative, "allocationMode"), "");
    if (*mode && !str_eq(mode, "ExactCount")) {
        claim->unbounded = str_or(claim->unbounded, request_name);
        return (int64_t)RESOURCE_CLAIM_MAX_DEVICES * MILLI;
    }
    const cJSON *count = json_get(alternative, "count");
    int64_t milli = 0;
    if (count && !cJSON_IsNull(count) && !decode_quantity(count, ROUND_UP, &milli, NULL))
        return INT64_MAX;
    return milli ? milli : MILLI;
}

/* Of two alternatives for one DeviceClass only the larger can be the dearest. A free request has no `alternatives`. */
static void add_alternative(const cJSON *alternative, const char *request_name, struct amounts *alternatives,
                            struct arena *arena, struct resource_claim *claim) {
    const char *class = json_text(alternative, "deviceClassName");
    if (!class || !*class || !strings_add(&claim->classes, class, arena))
        return;
    struct amount *amount = alternatives ? amounts_slot(alternatives, class, arena) : NULL;
    if (amount)
        amount->milli = max64(amount->milli, count_of(alternative, request_name, claim));
}

static void add_request(const char *api_version, const cJSON *request, struct arena *arena,
                        struct resource_claim *claim) {
    const char *name = str_or(json_text(request, "name"), "");
    const cJSON *choices = json_list(request, "firstAvailable"), *exact = exact_part(api_version, request), *choice;
    struct amounts alternatives = {0};
    bool priced = json_count(choices) || !json_true(exact, "adminAccess"); /* It takes no device from anyone. */
    if (!json_count(choices))
        add_alternative(exact, name, priced ? &alternatives : NULL, arena, claim);
    cJSON_ArrayForEach (choice, choices)
        if (alternatives.count < AMOUNTS_MAX)
            add_alternative(choice, name, priced ? &alternatives : NULL, arena, claim);
    if (alternatives.count)
        facts_add_request(claim->schedulers ? &claim->for_pod : &claim->facts, alternatives, arena);
    else if (priced)
        claim->unknown = str_or(claim->unknown, name);
}

static bool decode(const cJSON *object, const char *path, struct arena *arena, struct resource_claim *claim) {
    const cJSON *requests = json_list(object, path), *request;
    *claim = (struct resource_claim){.schedulers = json_count(requests) > 0};
    cJSON_ArrayForEach (request, requests)
        claim->schedulers &= is_schedulers_name(json_text(request, "name"));
    cJSON_ArrayForEach (request, requests)
        add_request(json_text(object, "apiVersion"), request, arena, claim);
    return !arena->failed;
}

/* The allocation's own timestamp is behind a feature gate. Without it, the last write of the status must do. */
static int64_t allocated_ms(const cJSON *object) {
    int64_t last = 0, stamped = decode_time(object, "status.allocation.allocationTimestamp");
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_list(object, "metadata.managedFields"))
        if (str_eq(json_text(entry, "subresource"), "status"))
            last = max64(last, decode_time(entry, "time"));
    return stamped ? stamped : last;
}

bool resource_claim_decode(const cJSON *object, struct arena *arena, struct resource_claim *claim) {
    bool ok = decode(object, "spec.devices.requests", arena, claim);
    /* A tenant can take the owner off a claim, but not the reservation. */
    const cJSON *owner = decode_owner(object), *consumers = json_list(object, "status.reservedFor");
    claim->pod = json_count(consumers)                     ? json_text(consumers->child, "name")
                 : str_eq(json_text(owner, "kind"), "Pod") ? json_text(owner, "name")
                                                           : NULL;
    claim->waits_with = claim->schedulers ? NULL : decode_annotation(object, WAITS_WITH_ANNOTATION);
    claim->allocated = json_map(object, "status.allocation") != NULL;
    claim->allocated_ms = claim->allocated ? allocated_ms(object) : 0;
    claim->facts.user = claim->for_pod.user = decode_user(object, arena);
    return ok && !arena->failed;
}

bool claim_template_decode(const cJSON *object, struct arena *arena, struct resource_claim *claim) {
    return decode(object, "spec.spec.devices.requests", arena, claim);
}

static const cJSON *find_request(const cJSON *requests, const char *name, size_t length) {
    const cJSON *request;
    cJSON_ArrayForEach (request, requests) {
        const char *its = str_or(json_text(request, "name"), "");
        if (!strncmp(its, name, length) && !its[length])
            return request;
    }
    return NULL;
}

/* A result names a request as REQUEST, and one of its alternatives as REQUEST/ALTERNATIVE. */
const char *resource_claim_class_of(const cJSON *object, const cJSON *result) {
    const char *name = str_or(json_text(result, "request"), ""), *slash = strchrnul(name, '/');
    const cJSON *request = find_request(json_list(object, "spec.devices.requests"), name, (size_t)(slash - name));
    return json_text(*slash ? find_request(json_list(request, "firstAvailable"), slash + 1, strlen(slash + 1))
                            : exact_part(json_text(object, "apiVersion"), request),
                     "deviceClassName");
}

bool device_class_decode(const cJSON *object, struct arena *arena, struct device_class *class) {
    const cJSON *selectors = json_list(object, "spec.selectors"), *selector;
    *class = (struct device_class){
        .name = decode_text(object, "metadata.name", "", arena),
        .created_ms = decode_time(object, "metadata.creationTimestamp"),
        .extended_resource = decode_text(object, "spec.extendedResourceName", NULL, arena),
        .selectors = {ARENA_NEW(arena, const char *, json_count(selectors)), 0},
        .understood = true,
    };
    cJSON_ArrayForEach (selector, selectors)
        if (class->selectors.items)
            class->selectors.items[class->selectors.count++] = decode_text(selector, "cel.expression", "", arena);
    for (size_t i = 0; class->selectors.items && i < class->selectors.count; i++)
        class->understood &= device_selector_add(&class->terms, class->selectors.items[i], arena);
    return !arena->failed;
}
