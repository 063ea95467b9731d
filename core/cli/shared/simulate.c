#include "cli/shared/simulate.h"

#include "base/json_patch.h"
#include "cli/shared/output.h"
#include "codec/claim.h"

static void put_metadata(struct buf *out, const cJSON *model, const struct overrides *overrides) {
    json_put_key(out, "metadata");
    buf_putc(out, '{');
    json_put_member(out, "namespace", str_or(overrides->namespace, decode_meta(model).namespace));
    json_put_member(out, "name", str_or(overrides->name, decode_meta(model).name));
    json_put_copy(out, "labels", overrides->no_labels ? NULL : json_map(model, "metadata.labels"));
    json_put_copy(out, "annotations", json_map(model, "metadata.annotations"));
    if (overrides->controller) {
        buf_puts(out, ",\"ownerReferences\":[{\"controller\":true");
        json_put_member(out, "apiVersion", json_text(overrides->controller, "apiVersion"));
        json_put_member(out, "kind", json_text(overrides->controller, "kind"));
        json_put_member(out, "name", decode_meta(overrides->controller).name);
        json_put_member(out, "uid", decode_meta(overrides->controller).uid);
        buf_puts(out, "}]");
    } else {
        json_put_copy(out, "ownerReferences", json_list(model, "metadata.ownerReferences"));
    }
    buf_putc(out, '}');
}

static void put_volumes(struct buf *out, const cJSON *own, const cJSON *templates) {
    const cJSON *item;
    json_put_key(out, "volumes");
    buf_putc(out, '[');
    cJSON_ArrayForEach (item, own) {
        json_put_comma(out);
        json_put_tree(out, item);
    }
    cJSON_ArrayForEach (item, templates) {
        json_put_comma(out);
        buf_puts(out, "{\"emptyDir\":{}");
        json_put_member(out, "name", decode_meta(item).name);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

const cJSON *simulate_person(const cJSON *object, const char *user, struct arena *arena) {
    if (!object || !user)
        return object;
    struct buf patch = {0};
    buf_puts(&patch, "{\"metadata\":{\"annotations\":{");
    json_put_member(&patch, USER_ANNOTATION, user);
    buf_puts(&patch, "}}}");
    arena->failed |= patch.failed;
    object = patch.failed ? NULL : json_apply_merge(object, buf_text(&patch), arena);
    buf_free(&patch);
    return object;
}

const cJSON *simulate_object(const cJSON *model, struct overrides overrides, struct arena *arena) {
    struct buf out = {0};
    buf_putc(&out, '{');
    json_put_member(&out, "apiVersion", str_or(overrides.api_version, json_text(model, "apiVersion")));
    json_put_member(&out, "kind", str_or(overrides.kind, json_text(model, "kind")));
    put_metadata(&out, model, &overrides);
    buf_puts(&out, ",\"spec\":{");
    const cJSON *field;
    cJSON_ArrayForEach (field, json_map(model, "spec"))
        if (!(str_eq(field->string, "nodeName") && !overrides.kind) &&
            !(str_eq(field->string, "schedulingGates") && overrides.gates != GATES_KEPT) &&
            !(str_eq(field->string, "volumes") && overrides.volume_names))
            json_put_copy(&out, field->string, field);
    if (overrides.volume_names)
        put_volumes(&out, json_list(model, "spec.volumes"), overrides.volume_names);
    if (overrides.gates == GATES_OURS) {
        json_put_key(&out, "schedulingGates");
        buf_puts(&out, "[{\"name\":\"" CLAIMS_GATE "\"}]");
    }
    buf_puts(&out, "}}");
    return simulate_person(output_parse(&out, arena), decode_annotation(overrides.controller, USER_ANNOTATION), arena);
}

bool simulate_defaults(struct source *source, const cJSON **object, struct arena *arena, struct error *err) {
    if (str_eq(json_text(*object, "kind"), "Pod") && !decode_vmi_owner(*object))
        return (*object = pod_defaults_apply(source, decode_meta(*object).namespace, *object, arena, err)) != NULL;
    return true;
}

#define CONTROLLER(name) "system:serviceaccount:kube-system:" name "-controller"

const char *simulate_controller(const char *kind) {
    static const char *const creators[][2] = {
        {"ReplicaSet", CONTROLLER("replicaset")},
        {"Deployment", CONTROLLER("replicaset")},
        {"StatefulSet", CONTROLLER("statefulset")},
        {"DaemonSet", CONTROLLER("daemon-set")},
        {"ReplicationController", CONTROLLER("replication")},
        {"Job", CONTROLLER("job")},
        {"CronJob", CONTROLLER("job")},
        {"Pod", CONTROLLER("resource-claim")},
    };
    for (size_t i = 0; i < ARRAY_LEN(creators); i++)
        if (str_eq(kind, creators[i][0]))
            return creators[i][1];
    return NULL;
}

static const char *creator_of(const struct settings *settings, const struct submission *submission) {
    const char *owner = str_or(json_text(decode_owner(submission->object), "kind"), "");
    if (!str_starts(owner, "VirtualMachine"))
        return simulate_controller(owner);
    if (submission->old_object || kind_is_claim(kind_named(json_text(submission->object, "kind"))))
        return settings->operator_user;
    return settings->launcher_creators.count ? settings->launcher_creators.items[0] : NULL;
}

const cJSON *simulate_user(const char *user, struct arena *arena) {
    const char *account = "system:serviceaccount:";
    struct buf text = {0};
    buf_putc(&text, '{');
    json_put_member(&text, "username", user);
    if (user && str_starts(user, account)) {
        const char *namespace = user + strlen(account);
        buf_puts(&text, ",\"groups\":[\"system:serviceaccounts\",");
        json_put_text(&text,
                      arena_printf(arena, "system:serviceaccounts:%.*s", (int)strcspn(namespace, ":"), namespace));
        buf_puts(&text, ",\"system:authenticated\"]");
    }
    buf_putc(&text, '}');
    return output_parse(&text, arena);
}

bool simulate_create(struct offline *cluster, const struct settings *settings, struct submission submission,
                     struct verdict *verdict, struct error *err) {
    struct arena arena = {0};
    *verdict = (struct verdict){0};
    submission.user_info = simulate_user(creator_of(settings, &submission), &arena);
    bool ok = submission.user_info && submission.object ? offline_submit(cluster, &submission, verdict, err)
                                                        : error_no_memory(err);
    if (ok && verdict->outcome == OUTCOME_BUSY) {
        ok = error_set(err, "%s", verdict->message);
        verdict_free(verdict);
    }
    arena_free(&arena);
    return ok;
}
