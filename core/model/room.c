#include "model/room.h"

#include <inttypes.h>
#include <stdlib.h>

#define SEPARATOR " | "

enum { MAX_ESCAPED = 480 };

static void add_part(struct gang_room *room, const struct facts *facts, size_t most, int64_t pods,
                     struct arena *arena) {
    struct facts priced = {facts->amounts,
                           .requests = facts->requests,
                           facts->request_count,
                           .fraction = facts->fraction,
                           facts->fraction_memory,
                           facts->affinity,
                           .abridged = facts->abridged};
    pods = min64(pods, ROOM_MAX_PODS - room->pods);
    if (pods <= 0 || !(priced.amounts.count || priced.request_count))
        return;
    struct buf text = {0};
    facts_format(&priced, most, &text);
    arena->failed |= text.failed;
    size_t i = 0;
    while (i < room->count && !str_eq(room->parts[i].facts, buf_text(&text)))
        i++;
    if (i == room->count && i < ROOM_MAX_PARTS)
        ARENA_APPEND(arena, room->parts, room->count, 0, str_or(arena_strdup(arena, buf_text(&text)), ""));
    if (i < room->count) {
        room->parts[i].pods += pods;
        room->pods += pods;
    }
    buf_free(&text);
}

void room_add(struct gang_room *room, const struct facts *facts, int64_t pods, struct arena *arena) {
    add_part(room, facts, MAX_ESCAPED, pods, arena);
}

const char *room_format(const struct gang_room *room, struct arena *arena) {
    static const size_t longest[] = {MAX_ESCAPED, 160, 80, 0};
    struct buf text = {0}, escaped = {0};
    for (size_t try = 0; try < ARRAY_LEN(longest) && (!try || escaped.length > MAX_ESCAPED); try++) {
        struct gang_room shorter = {0};
        struct facts facts;
        for (size_t i = 0; i < room->count; i++)
            if (facts_parse(room->parts[i].facts, arena, &facts, NULL))
                add_part(&shorter, &facts, longest[try], room->parts[i].pods, arena);
        buf_clear(&text);
        buf_clear(&escaped);
        for (size_t i = 0; i < shorter.count; i++)
            buf_printf(&text, "%s%" PRId64 " %s", i ? SEPARATOR : "", shorter.parts[i].pods, shorter.parts[i].facts);
        facts_escape(&escaped, buf_text(&text));
        arena->failed |= text.failed || escaped.failed;
    }
    const char *kept = arena_strdup(arena, buf_text(&text));
    buf_free(&text);
    buf_free(&escaped);
    return str_or(kept, "");
}

struct gang_room room_parse(const char *text, struct arena *arena) {
    struct gang_room room = {0};
    for (char *part = arena_strdup(arena, text), *next; part; part = next) {
        if ((next = strstr(part, SEPARATOR))) {
            *next = '\0';
            next += strlen(SEPARATOR);
        }
        struct facts facts;
        int64_t pods = strtoll(part, &part, 10);
        if (facts_parse(part, arena, &facts, NULL))
            room_add(&room, &facts, pods, arena);
    }
    return room;
}

bool room_price(const struct pricing *pricing, const struct gang_room *room, struct tally *price) {
    struct arena arena = {0};
    struct tally each = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < room->count; i++) {
        struct facts facts;
        each.count = 0;
        ok = facts_parse(room->parts[i].facts, &arena, &facts, NULL) && price_facts(pricing, &facts, NULL, &each) &&
             tally_merge(price, &each, (int)room->parts[i].pods);
    }
    tally_free(&each);
    arena_free(&arena);
    return ok;
}
