/* usage.h: a GPUUsage, which has the unit-seconds of one namespace, or of one person there, in one month, by day and
 * key. */
#pragma once

#include "base/calendar.h"
#include "codec/fields.h"

enum { USAGE_MAX_MOVES = 256 };

struct usage_entry {
    int32_t day;
    bool respelled;  /* It is stored under another spelling than `key`, so a write of `key` does not replace it. */
    const char *key; /* In its shortest spelling. */
    int64_t milli;
    bool preemptible; /* It is the preemptible part of the entry with the same day and key. */
};

struct usage_entries {
    struct usage_entry *items; /* Those of one day stand together. */
    size_t count;
};

/* The namespace got other ancestors. What it had used until then, since the move before, was used under these. */
struct usage_move {
    int32_t day;
    struct strings former_parents;
    struct usage_entries before; /* What it had used of that day by then. */
};

struct usage {
    const char *namespace;
    int32_t month; /* Its first day. */
    const char *time_zone;
    struct strings parents; /* Since the last move. `items` is NULL if the record does not say. */
    int64_t until;          /* Unix seconds; 0 if the record does not say. */
    struct usage_entries entries;
    struct usage_move *moves; /* The earliest first. */
    size_t move_count;
    const char *user; /* NULL for the whole namespace. */
};

/* Reads all that can be read. False, with the first cause, if that is not all. `namespace` and `user` borrow from the
 * JSON, the entries are in `scratch` and the rest is in `arena`; the caller checks `failed` of both. */
bool usage_decode(const cJSON *object, struct arena *arena, struct arena *scratch, struct usage *usage,
                  struct error *err);

bool usage_entries_add(struct usage_entries *entries, struct usage_entry entry, struct arena *arena);

/* How much of an entry had been used by the time of a move. */
int64_t usage_before_move(const struct usage_move *move, const struct usage_entry *entry);

/* A person's ends in a dot and a hash of their name. */
struct usage_name {
    char text[112];
};
struct usage_name usage_name(int32_t month, const char *namespace, const char *user);

/* With an `rv` of 0 a new object, else a merge patch of that version, which leaves alone what `usage` lacks. */
void usage_put(struct buf *out, const struct usage *usage, rv_t rv);
void usage_put_seconds(struct buf *out, struct usage_entries entries); /* Only those members of its spec. */
