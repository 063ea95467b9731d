/* watch_state.h: what the files of the watch share. watch.c schedules, watch_list.c lists, watch_stream.c follows
 * events, and watch_probe.c checks the position against the server. Nothing else includes this.
 * Requests start only in watch_step; callbacks change the state and say when the next request is due. */
#pragma once

#include "base/arena.h"
#include "sync/split.h"
#include "sync/watch.h"

/* A request whose answer streams in. */
struct exchange {
    struct api_call *call;
    struct split split;
};

enum watch_phase { PHASE_LIST, PHASE_STREAM };

struct watch {
    struct api *api;
    struct watch_sink sink;
    struct watch_options options;
    struct arena arena; /* The options' strings. */
    uint64_t random;

    enum watch_phase phase;
    struct exchange main; /* A page of the list, or the stream. */
    int64_t due_ms;       /* When to send the next one. */
    size_t served_path;
    size_t path;    /* Which of the paths is being tried or followed. */
    uint64_t epoch; /* Moves whenever `main` is dropped, as the owner may do from inside a callback. */

    rv_t position;
    bool live, served;
    bool failing; /* From a fault until the server next answers a list or a watch. */
    int64_t live_since_ms;
    int failures; /* Since it was last live for a good while. */
    struct error trouble, logged;
    struct watch_counts counts;

    struct {
        struct buf token; /* Empty on the first page. */
        rv_t version;
        rv_t floor; /* On sending. */
    } list;

    struct {
        bool open; /* Its 200 has come. */
        int64_t sent_ms, opened_ms, timeout_ms;
        int64_t renew_by_ms; /* After a clean end: when to stop being live, unless a new stream is open. */
        bool last_was_brief;
        rv_t unreadable_at; /* The position at which a line last could not be read, by us or by the server. */
    } stream;

    struct {
        struct exchange exchange;
        int64_t due_ms; /* NEVER once this stream is vouched for. */
        int failures;
        rv_t position, floor; /* On sending. */
        bool for_lag;
        rv_t awaited; /* A floor that the position has been below since `behind_since_ms`. */
        int64_t behind_since_ms;
    } probe;
};

/* watch.c */
rv_t watch_floor(const struct watch *watch);
/* Sends a GET of the current path with `query`, and with `token` unless that is NULL. False when out of memory. */
bool watch_send(struct watch *watch, struct exchange *exchange, const char *query, const char *token,
                struct api_request request, struct error *err);
void watch_drop(struct watch *watch, struct exchange *exchange);
void watch_abandon(struct watch *watch, enum watch_phase next); /* Drops every request; the next is due at once. */
void watch_go_live(struct watch *watch, struct instant now);
void watch_set_trouble(struct watch *watch, const char *trouble); /* Ends liveness, and logs what is news. */
void watch_fail(struct watch *watch, enum watch_phase next, const struct error *err, int64_t retry_after_ms,
                struct instant now);
/* The server no longer has what the position or a continue token refers to. That is routine unless it repeats. */
void watch_expire(struct watch *watch, const struct error *err, struct instant now);
void watch_restored(struct watch *watch, rv_t answer, struct instant now);

/* watch_read.c */
const cJSON *watch_parse(struct arena *arena, struct span text, struct error *err);
bool watch_read_version(const cJSON *object, rv_t *version, struct error *err);
/* What a whole list says beside its items. `token` may be NULL. */
bool watch_read_envelope(const struct split *split, rv_t *version, struct buf *token, struct error *err);

/* Each starts what is due, and returns when it next has something to do. */
int64_t watch_list_step(struct watch *watch, struct instant now);
int64_t watch_stream_step(struct watch *watch, struct instant now);
int64_t watch_probe_step(struct watch *watch, struct instant now);

void watch_stream_renew(struct watch *watch, struct instant now);
