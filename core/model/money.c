#include "model/money.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/quantity.h"
#include "model/key.h"

#define MAX_PRICED_MILLI (INT64_C(1) << 34)

bool money_parse(const char *text, int64_t *nano) {
    char scaled[80];
    return !text[strspn(text, "0123456789.")] && snprintf(scaled, sizeof scaled, "%se6", text) < (int)sizeof scaled &&
           quantity_parse(scaled, ROUND_DOWN, nano, NULL);
}

struct money_text money_format(int64_t nano) {
    struct money_text out;
    int end = snprintf(out.text, sizeof out.text, "%" PRId64 ".%09" PRId64, nano / NANO, nano % NANO);
    while (out.text[end - 1] == '0' && out.text[end - 3] != '.')
        out.text[--end] = '\0';
    return out;
}

struct money_text money_format_cents(__int128 hundredths) {
    struct money_text out;
    char *end = out.text + sizeof out.text, *start = end;
    *--start = '\0';
    for (int place = -2; hundredths || place <= 0; place++, hundredths /= 10) {
        if (place == 0)
            *--start = '.';
        *--start = (char)('0' + (int)(hundredths % 10));
    }
    memmove(out.text, start, (size_t)(end - start));
    return out;
}

const struct dated_price *price_on(const struct price_list *list, int32_t day) {
    for (size_t i = list ? list->count : 0; i-- > 0;)
        if (list->items[i].from <= day)
            return &list->items[i];
    return NULL;
}

bool prices_agree(const struct dated_price *a, const struct dated_price *b) {
    return a && b ? a->per_hour == b->per_hour && a->preemptible_per_hour == b->preemptible_per_hour : a == b;
}

__int128 money_cost(const struct dated_price *price, int64_t milli, int64_t preemptible) {
    if (!price || milli <= 0)
        return 0;
    preemptible = max64(0, min64(preemptible, milli));
    return (__int128)(milli - preemptible) * price->per_hour + (__int128)preemptible * price->preemptible_per_hour;
}

__int128 money_rate(const struct dated_price *price, int64_t milli, int64_t preemptible) {
    return money_cost(price, min64(milli, MAX_PRICED_MILLI), preemptible);
}

static void append(struct price_list *list, const struct dated_price *price, int32_t from, struct arena *arena) {
    if (price && !prices_agree(price, price_on(list, from)))
        ARENA_APPEND(arena, list->items, list->count, from, price->per_hour,
                     .preemptible_per_hour = price->preemptible_per_hour);
}

struct price_list prices_merge(const struct price_list *kept, const struct price_list *wanted, int32_t today,
                               struct arena *arena) {
    bool has_begun = price_on(kept, today) != NULL;
    int32_t first = has_begun ? kept->items[0].from : today + 1;
    struct price_list list = {arena_strdup(arena, wanted->class),
                              arena_strdup(arena, str_or(has_begun ? kept->currency : NULL, wanted->currency)),
                              .flaw = arena_strdup(arena, wanted->flaw)};
    for (size_t i = 0; i < wanted->count && wanted->items[i].from < first; i++)
        append(&list, &wanted->items[i], wanted->items[i].from, arena);
    for (size_t i = 0; has_begun && i < kept->count && kept->items[i].from <= today; i++)
        append(&list, &kept->items[i], kept->items[i].from, arena);
    append(&list, price_on(wanted, today + 1), today + 1, arena);
    for (size_t i = 0; i < wanted->count; i++)
        if (wanted->items[i].from > today + 1)
            append(&list, &wanted->items[i], wanted->items[i].from, arena);
    return list;
}

bool spend_check_keys(struct limits limits, struct error *err) {
    for (size_t i = 0; i < limits.count; i++) {
        struct key key;
        if (key_parse(limits.items[i].key, &key, NULL) && key.type != KEY_CLASS && key.type != KEY_TOTAL)
            return error_set(err, "%s has no price: want the name of a GPUClass, or total", limits.items[i].key);
    }
    return true;
}
