#include "codec/prices.h"

#include <stdio.h>
#include <stdlib.h>

static bool decode_amount(const cJSON *item, const char *field, int64_t *nano, struct error *err) {
    const cJSON *value = json_get(item, field);
    char digits[32] = "";
    if (cJSON_IsNumber(value)) /* Its 15 significant digits are the ones that were written. */
        snprintf(digits, sizeof digits, value->valuedouble < 1 ? "%.9f" : "%.15g", value->valuedouble);
    return (money_parse(str_or(cJSON_GetStringValue(value), digits), nano) && *nano < MAX_CLASS_PRICE) ||
           error_set(err, "%s: want an amount below 10 million, such as 2.50", field);
}

static bool decode_price(const cJSON *item, struct dated_price *price, struct error *err) {
    if (!day_parse(json_text(item, "from"), &price->from))
        return error_set(err, "from: want a day such as 2027-03-01");
    const cJSON *given = json_get(item, "preemptiblePerHour");
    const char *lower = given && !cJSON_IsNull(given) ? "preemptiblePerHour" : "perHour";
    return decode_amount(item, "perHour", &price->per_hour, err) &&
           decode_amount(item, lower, &price->preemptible_per_hour, err) &&
           (price->preemptible_per_hour <= price->per_hour ||
            error_set(err, "preemptiblePerHour: it is higher than perHour"));
}

static int by_day(const void *a, const void *b) {
    return ((const struct dated_price *)a)->from - ((const struct dated_price *)b)->from;
}

struct price_list prices_decode(const char *class, const cJSON *spec, struct arena *arena) {
    struct price_list list = {class, .currency = decode_text(spec, "currency", NULL, arena)};
    const cJSON *items = json_get(spec, "prices"), *item;
    if (items && !cJSON_IsArray(items) && !cJSON_IsNull(items))
        list.flaw = "spec.prices: want a list";
    cJSON_ArrayForEach (item, json_list(spec, "prices")) {
        struct dated_price price = {0};
        struct error err;
        if (!list.flaw && !decode_price(item, &price, &err))
            list.flaw = arena_printf(arena, "spec.prices[%zu].%s", list.count, err.text);
        ARENA_APPEND(arena, list.items, list.count, price.from, price.per_hour,
                     .preemptible_per_hour = price.preemptible_per_hour);
    }
    if (list.count > 1)
        qsort(list.items, list.count, sizeof *list.items, by_day);
    for (size_t i = 1; !list.flaw && i < list.count; i++)
        if (list.items[i].from == list.items[i - 1].from)
            list.flaw = arena_printf(arena, "spec.prices: two are from %s", day_format(list.items[i].from).text);
    if (list.flaw)
        list.count = 0;
    return list;
}

void prices_put(struct buf *out, const struct price_list *list) {
    buf_putc(out, '{');
    json_put_member(out, "currency", list->currency);
    json_put_key(out, "prices");
    buf_putc(out, '[');
    for (size_t i = 0; i < list->count; i++) {
        json_put_comma(out);
        buf_putc(out, '{');
        json_put_member(out, "from", day_format(list->items[i].from).text);
        json_put_member(out, "perHour", money_format(list->items[i].per_hour).text);
        json_put_member(out, "preemptiblePerHour", money_format(list->items[i].preemptible_per_hour).text);
        buf_putc(out, '}');
    }
    buf_puts(out, "]}");
}
