#include "codec/usage.h"

#include <openssl/sha.h>
#include <stdio.h>

#include "budget/tree.h"
#include "codec/kinds.h"
#include "model/key.h"

struct usage_name usage_name(int32_t month, const char *namespace, const char *user) {
    enum { HASH_BYTES = 12 };
    struct usage_name name;
    char *end =
        name.text + snprintf(name.text, sizeof name.text, "%s.%.*s", month_format(month).text, LABEL_MAX, namespace);
    unsigned char sum[SHA256_DIGEST_LENGTH] = {0};
    if (user)
        SHA256((const unsigned char *)user, strlen(user), sum);
    for (size_t i = 0; user && i < HASH_BYTES; i++)
        end += snprintf(end, sizeof ".00", "%s%02x", i ? "" : ".", sum[i]);
    return name;
}

bool usage_entries_add(struct usage_entries *entries, struct usage_entry entry, struct arena *arena) {
    struct usage_entry *items = ARENA_GROW(arena, entries->items, entries->count);
    if (items)
        (entries->items = items)[entries->count++] = entry;
    return items != NULL;
}

int64_t usage_before_move(const struct usage_move *move, const struct usage_entry *entry) {
    if (entry->day != move->day || entry->respelled)
        return entry->day <= move->day ? entry->milli : 0;
    for (size_t i = 0; i < move->before.count; i++)
        if (str_eq(move->before.items[i].key, entry->key) && move->before.items[i].preemptible == entry->preemptible)
            return min64(entry->milli, move->before.items[i].milli);
    return 0;
}

struct reading {
    int32_t month;
    struct error *err;
    bool whole;
};

static void pass_over(struct reading *reading, const char *field, const char *day, const char *cause) {
    if (reading->whole)
        error_set(reading->err, "%s: %.32s: %s", field, str_or(day, "no day"), cause);
    reading->whole = false;
}

static bool decode_day(struct reading *reading, const char *field, const char *text, const cJSON *amounts, int32_t *day,
                       bool preemptible, struct usage_entries *entries, struct arena *arena) {
    if (!day_parse(text, day) || period_first_day(PERIOD_MONTH, *day) != reading->month ||
        (amounts && !cJSON_IsObject(amounts))) {
        pass_over(reading, field, text, "want a day of spec.month, with a map of keys");
        return false;
    }
    const cJSON *amount;
    cJSON_ArrayForEach (amount, amounts) {
        struct key key;
        struct error err;
        int64_t milli = 0;
        if (key_parse(amount->string, &key, &err) && decode_quantity(amount, ROUND_UP, &milli, &err))
            usage_entries_add(entries,
                              (struct usage_entry){*day, !str_eq(key.name, amount->string),
                                                   arena_strdup(arena, key.name), milli, preemptible},
                              arena);
        else
            pass_over(reading, field, text, err.text);
    }
    return true;
}

/* Each once, without the namespace itself, and as far as they are names. */
static struct strings decode_parents(const cJSON *list, const char *namespace, struct arena *arena) {
    struct strings names = {list ? ARENA_NEW(arena, const char *, json_count(list)) : NULL, 0};
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        if (!names.items || !cJSON_IsString(item) || !name_is_subdomain(item->valuestring) ||
            names.count == TREE_MAX_DEPTH)
            break;
        if (!str_eq(item->valuestring, namespace) && !strings_have(names, item->valuestring))
            names.items[names.count++] = arena_strdup(arena, item->valuestring);
    }
    return names;
}

bool usage_decode(const cJSON *object, struct arena *arena, struct arena *scratch, struct usage *usage,
                  struct error *err) {
    const cJSON *spec = json_get(object, "spec"), *moves = json_list(spec, "moves"), *item;
    *usage = (struct usage){.namespace = json_text(spec, "namespace"),
                            .user = json_text(spec, "user"),
                            .time_zone = arena_strdup(arena, json_text(spec, "timeZone")),
                            .parents = decode_parents(json_list(spec, "parents"), json_text(spec, "namespace"), arena),
                            .until = max64(0, decode_time(spec, "meteredUntil") / SECOND_MS),
                            .moves = ARENA_NEW(arena, struct usage_move, json_count(moves))};
    if (!name_is_label(usage->namespace) || !month_parse(json_text(spec, "month"), &usage->month) ||
        !str_eq(usage_name(usage->month, usage->namespace, usage->user).text, json_text(object, "metadata.name")))
        return error_set(err, "its name must be spec.month, a dot and spec.namespace, as in 2027-03.vision");
    struct reading reading = {usage->month, err, true};
    int32_t day = 0;
    cJSON_ArrayForEach (item, json_map(spec, "seconds"))
        if (decode_day(&reading, "spec.seconds", item->string, item, &day, false, &usage->entries, scratch))
            decode_day(&reading, "spec.preemptibleSeconds", item->string,
                       json_get(json_map(spec, "preemptibleSeconds"), item->string), &day, true, &usage->entries,
                       scratch);
    cJSON_ArrayForEach (item, moves) {
        struct usage_move move = {.former_parents =
                                      decode_parents(json_list(item, "formerParents"), usage->namespace, arena)};
        if (usage->move_count == USAGE_MAX_MOVES)
            pass_over(&reading, "spec.moves", json_text(item, "day"), "there are too many");
        else if (usage->moves &&
                 decode_day(&reading, "spec.moves", json_text(item, "day"), json_get(item, "secondsBefore"), &move.day,
                            false, &move.before, arena) &&
                 decode_day(&reading, "spec.moves", json_text(item, "day"), json_get(item, "preemptibleSecondsBefore"),
                            &move.day, true, &move.before, arena))
            usage->moves[usage->move_count++] = move;
    }
    return reading.whole;
}

static bool has_preemptible(struct usage_entries entries) {
    for (size_t i = 0; i < entries.count; i++)
        if (entries.items[i].preemptible)
            return true;
    return false;
}

/* A map by key, or with `by_day` a map of those. */
static void put_entries(struct buf *out, const char *field, struct usage_entries entries, bool preemptible,
                        bool by_day) {
    const struct usage_entry *last = NULL;
    if (preemptible && !has_preemptible(entries))
        return;
    json_put_key(out, field);
    buf_putc(out, '{');
    for (size_t i = 0; i < entries.count; i++) {
        const struct usage_entry *entry = &entries.items[i];
        if (entry->preemptible != preemptible)
            continue;
        if (by_day && (!last || last->day != entry->day))
            buf_printf(out, "%s\"%s\":{", last ? "}," : "", day_format(entry->day).text);
        json_put_member(out, entry->key, quantity_format(entry->milli).text);
        last = entry;
    }
    buf_puts(out, by_day && last ? "}}" : "}");
}

static void put_moves(struct buf *out, const struct usage *usage) {
    buf_puts(out, ",\"moves\":[");
    for (const struct usage_move *move = usage->moves; move != usage->moves + usage->move_count; move++) {
        json_put_comma(out);
        buf_printf(out, "{\"day\":\"%s\",\"formerParents\":", day_format(move->day).text);
        json_put_texts(out, move->former_parents);
        put_entries(out, "secondsBefore", move->before, false, false);
        put_entries(out, "preemptibleSecondsBefore", move->before, true, false);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

void usage_put_seconds(struct buf *out, struct usage_entries entries) {
    put_entries(out, "seconds", entries, false, true);
    put_entries(out, "preemptibleSeconds", entries, true, true);
}

void usage_put(struct buf *out, const struct usage *usage, rv_t rv) {
    buf_puts(out, "{\"apiVersion\":\"" BURSAR_API "\",\"kind\":\"GPUUsage\",\"metadata\":{");
    json_put_member(out, "name", usage_name(usage->month, usage->namespace, usage->user).text);
    json_put_member(out, "resourceVersion", rv ? rv_format(rv).text : NULL);
    buf_puts(out, "},\"spec\":{");
    json_put_member(out, "namespace", usage->namespace);
    json_put_member(out, "user", usage->user);
    json_put_member(out, "month", month_format(usage->month).text);
    json_put_member(out, "timeZone", usage->time_zone);
    json_put_member(out, "meteredUntil", usage->until ? timestamp_format(usage->until * SECOND_MS).text : NULL);
    if (usage->parents.items) {
        json_put_key(out, "parents");
        json_put_texts(out, usage->parents);
    }
    if (usage->move_count)
        put_moves(out, usage);
    usage_put_seconds(out, usage->entries);
    buf_puts(out, "}}");
}
