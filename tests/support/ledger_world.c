/* The store's half of ledger_world.h. */
#include "tests/support/ledger_world.h"

#include <stdio.h>

void view_apply(struct view *view, const struct change *change) {
    if (change->topic == TOPIC_LEDGER) {
        view->ledger = change;
    } else if (change->topic == TOPIC_BUDGETS) {
        view->limit = change->gpus;
    } else {
        const struct change *old = view->pods[change->pod];
        view->used += change->gpus - (old ? old->gpus : 0);
        view->pods[change->pod] = change;
    }
}

static rv_t append(struct world *world, struct change change) {
    assert_true(world->changes < WORLD_CHANGES);
    struct change *entry = &world->log[world->changes++];
    *entry = change;
    entry->copy.rv = world->changes;
    entry->copy.uid = strdup(str_or(change.copy.uid, ""));
    entry->copy.data = strdup(str_or(change.copy.data, ""));
    view_apply(&world->stored, entry);
    return entry->copy.rv;
}

struct world *world_new(int limit) {
    struct world *world = calloc(1, sizeof *world);
    if (!world)
        abort();
    world->now.ms = 1000;
    world_set_limit(world, limit);
    return world;
}

void world_restore(struct world *world, size_t changes) {
    for (; world->changes > changes; world->changes--) {
        free((char *)world->log[world->changes - 1].copy.uid);
        free((char *)world->log[world->changes - 1].copy.data);
    }
    world->stored = (struct view){0};
    for (size_t i = 0; i < changes; i++)
        view_apply(&world->stored, &world->log[i]);
}

void world_free(struct world *world) {
    for (size_t i = 0; i < WORLD_REPLICAS; i++)
        replica_stop(&world->replicas[i]);
    world_restore(world, 0);
    free(world);
}

rv_t world_store_pod(struct world *world, int pod, int gpus) {
    return append(world, (struct change){.topic = TOPIC_PODS, .pod = pod, .gpus = gpus});
}

rv_t world_delete_pod(struct world *world, int pod) {
    return append(world, (struct change){.topic = TOPIC_PODS, .pod = pod, .deleted = true});
}

rv_t world_set_limit(struct world *world, int limit) {
    return append(world, (struct change){.topic = TOPIC_BUDGETS, .gpus = limit});
}

bool world_has_pod(const struct world *world, int pod) {
    return world->stored.pods[pod] && !world->stored.pods[pod]->deleted;
}

const char *world_ledger(const struct world *world) {
    return world->stored.ledger && !world->stored.ledger->deleted ? world->stored.ledger->copy.data : NULL;
}

int world_holds(const struct world *world) {
    int count = 0;
    for (const char *text = str_or(world_ledger(world), ""); (text = strstr(text, "\nH ")); text++)
        count++;
    return count;
}

void world_edit_ledger(struct world *world, const char *data) {
    char uid[32];
    struct ledger_copy copy = {.uid = uid, .generation = 1};
    if (world_ledger(world)) {
        copy = world->stored.ledger->copy;
        copy.generation += !str_eq(copy.data, data);
    } else {
        snprintf(uid, sizeof uid, "ledger-%d", ++world->ledgers_created);
    }
    copy.data = data;
    append(world, (struct change){.topic = TOPIC_LEDGER, .copy = copy});
}

void world_seal_ledger(struct world *world, const char *body) {
    if (!world_ledger(world))
        world_edit_ledger(world, "");
    struct buf data = {0};
    const struct ledger_copy *old = &world->stored.ledger->copy;
    buf_printf(&data, "v1 %s %d\n%s", old->uid, (int)old->generation + 1, body);
    world_edit_ledger(world, buf_text(&data));
    buf_free(&data);
}

void world_label_ledger(struct world *world) {
    append(world, *world->stored.ledger);
}

void world_delete_ledger(struct world *world) {
    append(world, (struct change){.topic = TOPIC_LEDGER, .deleted = true, .copy = world->stored.ledger->copy});
}

struct outcome world_apply(struct world *world, const struct sent *sent) {
    bool exists = world_ledger(world) != NULL;
    if (sent->call == CALL_ORIGIN) {
        if (!*world->origin)
            snprintf(world->origin, sizeof world->origin, "%s", sent->uid);
    } else if (sent->call == CALL_CREATE) {
        if (exists)
            return (struct outcome){.reply = REPLY_CONFLICT};
        world_edit_ledger(world, "");
    } else if (!exists) {
        return (struct outcome){.reply = REPLY_NOT_FOUND};
    } else if (sent->call == CALL_WRITE) {
        const struct ledger_copy *old = &world->stored.ledger->copy;
        const char *body = strchr(buf_text(&sent->data), '\n');
        if (sent->rv == old->rv && str_eq(sent->uid, old->uid))
            world_edit_ledger(world, buf_text(&sent->data));
        else if (world->ignores_preconditions && body)
            world_seal_ledger(world, body + 1);
        else
            return (struct outcome){.reply = REPLY_CONFLICT};
    }
    return (struct outcome){REPLY_OK, world->stored.ledger};
}

int fixture_fresh(void **state) {
    *state = replica_start(world_new(8), 0);
    return 0;
}

/* It leaves the ledger at generation 2 and resourceVersion 3, the counts at 0, and the time at 2000. */
int fixture_open(void **state) {
    fixture_fresh(state);
    struct replica *replica = *state;
    replica_run(replica, SECOND_MS);
    memset(replica->calls, 0, sizeof replica->calls);
    replica->relists = 0;
    return ledger_state(replica->ledger).sealed ? 0 : -1;
}

int fixture_free(void **state) {
    world_free(((struct replica *)*state)->world);
    return 0;
}
