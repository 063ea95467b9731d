#include "codec/balance.h"

#include "base/strings.h"
#include "base/text.h"

static uint64_t mix(uint64_t a, uint64_t b) {
    return text_digest((const char *)(uint64_t[]){a, b}, 2 * sizeof a);
}

static bool is_exact(const cJSON *member, bool approximate) {
    static const char *names[] = {"tenant", "key", "period", "jobs", "name"};
    return approximate ? strings_have((struct strings){names, ARRAY_LEN(names)}, member->string)
                       : !str_eq(member->string, "summary");
}

/* These grow with the clock. Hours that run are brought up to date when `meteredUntil` moves, or with any other write.
 */
static bool is_as_of_the_write(const cJSON *object, const char *member) {
    return str_eq(member, "updated") ||
           ((str_eq(member, "seconds") || str_eq(member, "preemptibleSeconds")) && json_true(object, "running"));
}

// NOLINTNEXTLINE(misc-no-recursion): it stops at JSON_MAX_DEPTH.
static struct balance_digests digests_of(const cJSON *value, bool approximate) {
    uint64_t own = cJSON_IsString(value)   ? text_digest(value->valuestring, strlen(value->valuestring))
                   : cJSON_IsNumber(value) ? text_digest((const char *)&value->valuedouble, sizeof value->valuedouble)
                                           : (uint64_t)cJSON_IsTrue(value);
    struct balance_digests sum = {own, .exact = own};
    approximate |= json_true(value, "approximate");
    const cJSON *item;
    cJSON_ArrayForEach (item, value) {
        struct balance_digests part = digests_of(item, approximate);
        if (cJSON_IsArray(value)) {
            sum = (struct balance_digests){mix(sum.whole, part.whole), .exact = mix(sum.exact, part.exact)};
        } else if (!is_as_of_the_write(value, item->string)) {
            uint64_t key = text_digest(item->string, strlen(item->string));
            sum.whole += mix(key, part.whole);
            sum.exact += is_exact(item, approximate) ? mix(key, part.exact) : 0;
        }
    }
    return sum;
}

struct balance_digests balance_digests(const cJSON *status) {
    struct balance_digests digests = digests_of(status, false);
    digests.own = mix(digests_of(json_at(status, "summary.used"), false).whole,
                      digests_of(json_at(status, "summary.waiting"), false).whole);
    digests.noted = json_text(status, "note") != NULL;
    return digests;
}
