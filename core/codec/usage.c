#include "codec/usage.h"

#include <stdio.h>

#include "codec/kinds.h"
#include "model/key.h"

struct usage_name usage_name(int32_t month, const char *namespace) {
    struct usage_name name;
    snprintf(name.text, sizeof name.text, "%s.%.*s", month_format(month).text, LABEL_MAX, namespace);
    return name;
}

static bool decode_day(const cJSON *amounts, struct arena *arena, struct usage *usage, struct error *err) {
    struct usage_entry entry;
    if (!day_parse(amounts->string, &entry.day) || period_first_day(PERIOD_MONTH, entry.day) != usage->month ||
        !cJSON_IsObject(amounts))
        return error_set(err, "want a day of spec.month, with a map of keys");
    const cJSON *amount;
    cJSON_ArrayForEach (amount, amounts) {
        struct key key;
        if (!key_parse(amount->string, &key, err) || !decode_quantity(amount, ROUND_UP, &entry.milli, err))
            return false;
        entry.key = str_eq(key.name, amount->string) ? amount->string : arena_strdup(arena, key.name);
        usage->entries = ARENA_GROW(arena, usage->entries, usage->count);
        if (arena->failed)
            return error_no_memory(err);
        usage->entries[usage->count++] = entry;
    }
    return true;
}

bool usage_decode(const cJSON *object, struct arena *arena, struct usage *usage, struct error *err) {
    const cJSON *spec = json_get(object, "spec"), *day;
    *usage = (struct usage){.namespace = json_text(spec, "namespace"),
                            .time_zone = json_text(spec, "timeZone"),
                            .parents = decode_strings(json_list(spec, "parents"), arena),
                            .until = decode_time(spec, "meteredUntil") / SECOND_MS};
    if (!name_is_label(usage->namespace) || !month_parse(json_text(spec, "month"), &usage->month) ||
        !str_eq(usage_name(usage->month, usage->namespace).text, json_text(object, "metadata.name")))
        return error_set(err, "its name must be spec.month, a dot and spec.namespace, as in 2027-03.vision");
    cJSON_ArrayForEach (day, json_map(spec, "seconds"))
        if (!decode_day(day, arena, usage, err))
            return error_wrap(err, "spec.seconds: %.32s", day->string);
    return true;
}

void usage_put(struct buf *out, const struct usage *usage, rv_t rv) {
    buf_puts(out, "{\"apiVersion\":\"" BURSAR_API "\",\"kind\":\"GPUUsage\",\"metadata\":{");
    json_put_member(out, "name", usage_name(usage->month, usage->namespace).text);
    json_put_member(out, "resourceVersion", rv ? rv_format(rv).text : NULL);
    buf_puts(out, "},\"spec\":{");
    json_put_member(out, "namespace", usage->namespace);
    json_put_member(out, "month", month_format(usage->month).text);
    json_put_member(out, "timeZone", usage->time_zone);
    json_put_member(out, "meteredUntil", timestamp_format(usage->until * SECOND_MS).text);
    json_put_key(out, "parents");
    json_put_texts(out, usage->parents);
    buf_puts(out, ",\"seconds\":{");
    for (size_t i = 0; i < usage->count; i++) {
        const struct usage_entry *entry = &usage->entries[i];
        if (i == 0 || entry[-1].day != entry->day)
            buf_printf(out, "%s\"%s\":{", i ? "}," : "", day_format(entry->day).text);
        json_put_member(out, entry->key, quantity_format(entry->milli).text);
    }
    buf_puts(out, usage->count ? "}}}}" : "}}}");
}
