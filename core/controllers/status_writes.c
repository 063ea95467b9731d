/* The writes of the statuses of GPUBudgets and GPUClasses. */
#include "controllers/controllers.h"
#include "explain/statuses.h"

/* The object that an update stands for. */
struct target {
    const char *name;
    rv_t rv, changed_at;
    const struct published *published;
};

static struct target render(struct explainer *explainer, struct status_update *update, struct buf *status) {
    if (update->kind == KIND_CLASS) {
        struct class_record *record = CONTAINER_OF(update, struct class_record, status_update);
        status_of_class(explainer, record, status);
        return (struct target){record->class.name, record->rv, record->changed_at, &record->published};
    }
    struct tenant *tenant = CONTAINER_OF(update, struct tenant, status_update);
    status_of_tenant(explainer, tenant, status);
    return (struct target){tenant->name, tenant->budget->rv, tenant->budget->changed_at, &tenant->budget->published};
}

static void put_status(enum kind kind, const struct target *target, const struct buf *status, struct write *write) {
    const struct kind_info *info = &kind_info[kind];
    write->method = "PUT";
    kind_path(&write->path, info->versions[0], info->resource, NULL, target->name);
    buf_puts(&write->path, "/status");
    status_put_envelope(&write->body, kind, target->name, target->rv);
    buf_printf(&write->body, "%s}", buf_text(status));
    write->body.failed |= status->failed;
}

enum { UPDATES_PER_TURN = 256, BARRIER_POLL_MS = 20 };

bool statuses_next_write(struct cluster *cluster, struct explainer *explainer, struct write *write, int64_t *wake,
                         struct instant now) {
    struct buf status = {0};
    struct status_updates *updates = cluster_status_updates(cluster);
    struct status_update *update;
    for (int looked = 0; !write->method && (update = status_updates_first(updates, now.ms, wake)); looked++) {
        if (looked == UPDATES_PER_TURN) {
            *wake = now.ms;
            break;
        }
        buf_clear(&status);
        struct target target = render(explainer, update, &status);
        if (published_equals(target.published, buf_text(&status), status.length)) {
            status_updates_drop(updates, update);
        } else if (ledger_in_force(cluster_ledger(cluster), kind_info[update->kind].resource, target.changed_at)) {
            status_updates_cool(updates, update, now.ms);
            put_status(update->kind, &target, &status, write);
        } else { /* A generation is reported as observed only once no replica can admit without knowing it. */
            *wake = min64(*wake, now.ms + BARRIER_POLL_MS);
            break;
        }
    }
    buf_free(&status);
    return write->method != NULL;
}
