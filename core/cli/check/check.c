/* check.c: `bursar check`: would these manifests be admitted, taken together? */
#include "cli/check/check.h"

#include "cli/shared/command.h"
#include "cli/shared/lists.h"
#include "cli/shared/schema.h"

static const struct command_help HELP = {
    "Says whether manifests would be admitted, taken together, and how many of each workload's pods fit.\n"
    "It changes nothing. Without the right to read the whole cluster, it asks the API server for dry runs.\n"
    "It exits with 1 if something would be refused, would wait for ever, or asks for a GPU and cannot be judged.",
    .examples = "bursar check -f train.yaml\n"
                "helm template ./app | bursar check -n vision -f -\n"
                "bursar check -f manifests/ --from snapshot.json -o json\n",
};

struct reading {
    struct check *check;
    const char *namespace;
    struct strings skipped;
    size_t count;
};

static const char *key_of(struct arena *arena, const char *kind, const char *namespace, const char *name) {
    return str_or(arena_printf(arena, "%s/%s/%s", kind, namespace, name), "");
}

struct item *check_find(struct check *check, const char *kind, const char *namespace, const char *name) {
    struct arena arena = {0};
    struct item *item = NULL;
    const char *key = key_of(&arena, kind, namespace, name);
    HASH_FIND_STR(check->items, key, item);
    check->arena->failed |= arena.failed;
    arena_free(&arena);
    return item;
}

static struct item *add_item(struct check *check, const char *key) {
    struct item *item = ARENA_NEW(check->arena, struct item, 1);
    if (item)
        HASH_ADD_KEYPTR(hh, check->items, key, strlen(key), item);
    return item && HASH_ADDED(item) ? item : NULL;
}

void check_grade(struct check *check, struct item *item, enum grade grade, const char *reason, const char *message) {
    if (grade <= item->grade)
        return;
    char *line = check_hide_parts(check, item, message);
    for (char *at = line; at && (at = strchr(at, '\n'));)
        *at = ' ';
    item->grade = grade;
    item->reason = reason;
    item->message = line;
}

void check_warn(struct check *check, struct item *item, const char *reason, const char *text) {
    check_grade(check, item, GRADE_WARNED, reason, NULL);
    list_add_new(&item->warnings, check_hide_parts(check, item, text), check->arena);
}

void check_advise(struct check *check, struct item *item, const struct advice *advice) {
    bool stops = advice->enforcement == ENFORCE_DENY && (!advice->of_rollout || advice->stalls);
    enum grade grade = stops ? GRADE_REFUSED : advice->enforcement == ENFORCE_AUDIT ? GRADE_AUDITED : GRADE_WARNED;
    const char *reason = advice->of_rollout ? "SurgeOverBudget" : advice->too_large ? "TooLarge" : advice->cause;
    if (stops && advice->waits)
        grade = advice->stalls || advice->too_large ? GRADE_WAITS_FOR_EVER : GRADE_WAITS;
    if (grade == GRADE_WARNED)
        check_warn(check, item, reason, buf_text(&advice->text));
    else
        check_grade(check, item, grade, reason, buf_text(&advice->text));
}

/* A pod or a claim, as the workload that runs only itself. */
static void wrap_as_workload(struct check *check, struct item *item) {
    struct workload_kind *kind = ARENA_NEW(check->arena, struct workload_kind, 1);
    struct pod_group *group = ARENA_NEW(check->arena, struct pod_group, 1);
    if (!kind || !group)
        return;
    *kind = (struct workload_kind){.name = kind_info[item->kind].name};
    *group = (struct pod_group){"", 1, .pod = item->manifest->object};
    item->workload.kind = kind;
    item->workload.groups = group;
    item->workload.group_count = 1;
    if (!json_map(group->pod, "spec"))
        item->workload.flaw = "it has no spec";
}

static bool refuse_flaw(const struct check *check, const struct item *item, struct error *err) {
    return !item->workload.flaw || !check_find_gpu_fields(check, item->manifest->object, true).request.value ||
           error_set(err, "%s %s: %s", item->manifest->kind, item->workload.name, item->workload.flaw);
}

/* As with kubectl apply, the last manifest of a name stands. */
static bool read_item(void *context, const struct manifest *read, struct error *err) {
    struct reading *reading = context;
    struct check *check = reading->check;
    reading->count++;
    if (strings_have(reading->skipped, read->kind))
        return true;
    if (!schema_check(read, err))
        return false;
    const struct workload_kind *runs = workloads_kind_of(check->workloads, read->object);
    enum kind kind = runs ? KIND_COUNT : source_kind_of(check->source, read);
    if (kind == KIND_RELEASE && !check->source->settings.cozystack)
        kind = KIND_COUNT;
    bool cluster_scoped = kind != KIND_COUNT && kind_info[kind].cluster_scoped;
    const struct manifest *manifest = manifest_keep(read, cluster_scoped ? NULL : reading->namespace, check->arena);
    struct workload workload;
    if (!manifest || !workload_decode(manifest->object, check->arena, &workload))
        return error_no_memory(err);
    workload.kind = runs; /* One of workloads.lua is decoded later, as it may name the manifests that follow. */
    const char *generated = json_text(manifest->object, "metadata.generateName");
    if (!*workload.name && generated)
        workload.name = str_or(arena_printf(check->arena, "%.200s%zu", generated, reading->count), "");
    if ((workload.kind || kind != KIND_COUNT) && !name_is_subdomain(workload.name))
        return error_set(err, "%.64s: \"%.64s\" is not a valid metadata.name", read->kind, workload.name);
    const char *kind_key = workload.kind || kind != KIND_COUNT
                               ? read->kind
                               : str_or(arena_printf(check->arena, "%zu", reading->count), "");
    struct item *item = check_find(check, kind_key, workload.namespace, workload.name);
    item = item ? item : add_item(check, key_of(check->arena, kind_key, workload.namespace, workload.name));
    if (!item)
        return error_no_memory(err);
    *item = (struct item){item->hh, manifest, .kind = kind, workload, .place = reading->count};
    if (kind != KIND_COUNT && kind_info[kind].role == ROLE_CHARGED)
        wrap_as_workload(check, item);
    for (size_t i = 0; !runs && workloads_kind_at(check->workloads, i); i++) {
        const struct workload_kind *named = workloads_kind_at(check->workloads, i);
        if (workload_kind_is(named, manifest->object) && !source_offer(check->source, named, manifest->object, err))
            return false;
    }
    return refuse_flaw(check, item, err);
}

/* Keeps what the manifests will replace, and the templates that their pods may name. */
static bool see(void *context, const struct manifest *manifest, struct error *err) {
    struct check *check = context;
    struct meta meta = decode_meta(manifest->object);
    struct item *item = check_find(check, manifest->kind, meta.namespace, meta.name);
    if (!item && !str_eq(manifest->kind, kind_info[KIND_CLAIM_TEMPLATE].name))
        return true;
    item = item ? item : add_item(check, key_of(check->arena, manifest->kind, meta.namespace, meta.name));
    return item ? source_keep(manifest, NULL, check->arena, &item->old, err) : error_no_memory(err);
}

/* One that may not be read is taken to be replaced. */
static bool get_old(struct check *check, struct item *item, struct error *err) {
    const struct workload_kind *kind = item->workload.kind;
    const char *version = item->manifest->api_version;
    struct resource resource = kind->read ? resource_of_workload(kind) : resource_of(item->kind);
    if (kind->read && *version)
        resource = (struct resource){kind->name, kind->resource, {version}};
    return remote_get(check->source->remote, &resource, item->workload.namespace, item->workload.name, check->arena,
                      &item->old, err) ||
           remote_forbade(check->source->remote, err);
}

/* Sets *dry if only dry runs are left. */
static bool load(struct check *check, bool *dry, struct error *err) {
    struct source *source = check->source;
    size_t count = 0;
    while (workloads_kind_at(check->workloads, count))
        count++;
    struct resource *extra = ARENA_NEW(check->arena, struct resource, count + 1);
    for (size_t i = 0; extra && !source->remote && i < count; i++)
        extra[i] = resource_of_workload(workloads_kind_at(check->workloads, i));
    struct source_query query = {KIND_BIT(KIND_POOL_REQUEST) | KIND_BIT(KIND_SLICE) | KIND_BIT(KIND_TAINT_RULE), extra,
                                 see, check};
    check->cluster = *dry ? NULL : source_load(source, &query, err);
    *dry = !check->cluster && source->forbidden;
    if (*dry && (source->policy_dir || source->at))
        return error_wrap(err, "--policy and --at need the right to read the whole cluster");
    if (*dry)
        check->cluster = source->cluster = offline_new(&source->settings, (struct labels){0}, source->now_ms, err);
    for (struct item *item = check->items; check->cluster && source->remote && item; item = item->hh.next)
        if (item->workload.kind && (*dry || item->workload.kind->read) && !get_old(check, item, err))
            return false;
    return check->cluster != NULL;
}

/* A manifest with no `replicas` leaves the number to whoever scales it. */
static void inherit_replicas(struct check *check, struct item *item) {
    cJSON *spec = (cJSON *)json_map(item->manifest->object, "spec"); /* Of our own copy. */
    const cJSON *replicas = json_at(item->old, "spec.replicas");
    cJSON *copy = spec && replicas && item->workload.kind->read && !json_get(spec, "replicas")
                      ? ARENA_NEW(check->arena, cJSON, 1)
                      : NULL;
    if (!copy)
        return;
    *copy = *replicas;
    copy->next = spec->child;
    spec->child = copy;
}

/* The target of a HorizontalPodAutoscaler is judged at its maximum. If only the cluster has it, it joins the items. */
static bool apply_autoscaler(struct check *check, const struct item *autoscaler, struct error *err) {
    const cJSON *object = autoscaler->manifest->object, *stored = NULL;
    const struct workload_kind *kind = autoscaler_target(check->workloads, object);
    const char *namespace = autoscaler->workload.namespace, *name = json_text(object, "spec.scaleTargetRef.name");
    if (!kind || !name || !name_is_subdomain(name))
        return true;
    struct item *target = check_find(check, kind->name, namespace, name);
    struct resource resource = resource_of_workload(kind);
    if (!target && !source_get(check->source, &resource, namespace, name, check->arena, &stored, err))
        return check->source->remote && remote_forbade(check->source->remote, err);
    if (!target && !stored)
        return true;
    struct manifest *scaled = ARENA_NEW(check->arena, struct manifest, 1);
    target = target ? target : add_item(check, key_of(check->arena, kind->name, namespace, name));
    if (!scaled || !target)
        return error_no_memory(err);
    if (stored) {
        *scaled = (struct manifest){stored, kind->name, "", autoscaler->manifest->file, autoscaler->manifest->line};
        *target = (struct item){
            target->hh, scaled, stored, KIND_COUNT, {kind, namespace, .name = name}, .place = autoscaler->place};
    }
    *scaled = *target->manifest;
    scaled->object = autoscaler_at_maximum(object, scaled->object, check->arena);
    target->manifest = scaled;
    target->autoscaler = autoscaler->workload.name;
    return scaled->object || error_no_memory(err);
}

/* Now that it is known what the manifest replaces. What may be scaled up is judged at its most. */
static bool decode_again(struct check *check, struct item *item, struct error *err) {
    struct workload *workload = &item->workload;
    const char *name = workload->name;
    inherit_replicas(check, item);
    if (!source_decode_workload(check->source, item->manifest->object, item->old, check->arena, workload, err))
        return false;
    workload->name = name;
    for (size_t i = 0; i < workload->group_count; i++)
        workload->groups[i].count = workload->groups[i].maximum;
    if (workload->flaw && workload->kind->key)
        check_grade(check, item, GRADE_WARNED, "UnknownKind", workload->flaw);
    return refuse_flaw(check, item, err);
}

enum turn { TURN_NEVER, TURN_NAMESPACES, TURN_CLASSES, TURN_CONFIG, TURN_SHRINKING, TURN_REST, TURN_END };

static enum turn prepare_other(struct check *check, struct item *item) {
    if (item->kind == KIND_COUNT)
        check_unknown_kind(check, item);
    else if (item->kind == KIND_BUDGET || item->kind == KIND_CLASS)
        item->grade = GRADE_ADMITTED;
    return item->kind == KIND_COUNT       ? TURN_NEVER
           : item->kind == KIND_NAMESPACE ? TURN_NAMESPACES
           : item->kind == KIND_BUDGET    ? TURN_CONFIG
                                          : TURN_CLASSES;
}

/* Compares the manifest as it was written with what the cluster has. Returns whether it needs no new pod. */
static bool compare_with_old(struct check *check, struct item *item) {
    struct workload *workload = &item->workload, old;
    if (!workload->kind->read) {
        item->renews =
            !item->old || !workload_spec_within(json_get(item->manifest->object, "spec"), json_get(item->old, "spec"));
        item->count = item->fit = !item->renews;
        item->message = item->renews ? NULL : "it exists already";
        return !item->renews;
    }
    bool runs = source_decode_workload(check->source, item->old, NULL, check->arena, &old, &(struct error){""}) &&
                old.kind && !old.flaw && !old.suspended;
    workload->beside_old &= runs;
    item->renews = !runs || workload->beside_old || !workload_keeps_pods(workload, &old);
    workload->rolls &= runs;
    if (workload->suspended)
        item->message = "it is suspended or stopped, which is free";
    return workload->suspended ||
           (!item->renews && workload->group_count == 1 && workload->groups->count <= old.groups->count);
}

/* What sets the rules goes first, and then what gives GPUs back. The rest keep their order. */
static bool prepare(struct check *check, struct item *item, bool dry, struct error *err) {
    const struct workload *workload = &item->workload;
    if (!workload->kind) {
        item->turn = prepare_other(check, item);
        return true;
    }
    bool shrinks = compare_with_old(check, item), exists = shrinks && !workload->kind->read;
    if (!exists && !(check_complete_pods(check, item, err) && (!dry || check_probe(check, item, err))))
        return false;
    for (size_t i = 0; i < workload->group_count; i++)
        if (check_wants_devices(check, item, &workload->groups[i]))
            item->grade = GRADE_ADMITTED;
    check_mistakes(check, item);
    item->turn = exists ? TURN_NEVER : shrinks || !item->grade ? TURN_SHRINKING : TURN_REST;
    return true;
}

/* As with --from, a namespace that nothing defines exists with no labels. */
static bool assume_namespace(struct check *check, const char *name, struct error *err) {
    const struct tenant *tenant = tenants_find(engine_cluster(offline_engine(check->cluster)), name);
    if (tenant && tenant->namespace)
        return true;
    if (!name_is_label(name))
        return error_set(err, "\"%.64s\" is not a namespace's name", name);
    if (check->source->remote || !tenant_exists(tenant))
        output_print(stderr, COLOUR_YELLOW, "Namespace %s does not exist; taking it to be new, with no labels.\n",
                     name);
    return source_put_namespace(check->cluster, name, err);
}

static bool judge(struct check *check, bool dry, struct error *err) {
    for (struct item *item = check->items; item; item = item->hh.next)
        if (item->manifest && !pod_defaults_put(check->source, item->manifest, err))
            return error_wrap(err, "%s:%zu", item->manifest->file, item->manifest->line);
    for (struct item *item = check->items; item; item = item->hh.next)
        if (item->manifest && !apply_autoscaler(check, item, err))
            return error_wrap(err, "%s:%zu", item->manifest->file, item->manifest->line);
    for (struct item *item = check->items; item; item = item->hh.next)
        if (item->manifest && item->workload.kind && item->workload.kind->read && !decode_again(check, item, err))
            return error_wrap(err, "%s:%zu", item->manifest->file, item->manifest->line);
    for (struct item *item = check->items; item; item = item->hh.next)
        if (item->manifest && !item->workload.flaw && !prepare(check, item, dry, err))
            return error_wrap(err, "%s:%zu", item->manifest->file, item->manifest->line);
    if (!dry && check->source->pod_defaults.unread)
        output_print(stderr, COLOUR_YELLOW, "You may not list %s, so what they add to pods is not counted.\n",
                     check->source->pod_defaults.unread);
    if (!dry)
        offline_set_planning(check->cluster, true);
    for (int turn = TURN_NAMESPACES; turn < TURN_END; turn++) {
        for (struct item *item = check->items; item; item = item->hh.next) {
            if (!item->manifest || item->turn != turn)
                continue;
            bool ok = dry ? check_by_dry_run(check, item, err)
                          : (!item->workload.kind || assume_namespace(check, item->workload.namespace, err)) &&
                                check_in_cluster(check, item, err);
            if (!ok)
                return error_wrap(err, "%s:%zu", item->manifest->file, item->manifest->line);
        }
    }
    return !check->arena->failed || error_no_memory(err);
}

/* admission.lua may ask who creates an object. A server that does not say leaves that open. */
static const cJSON *identify(struct check *check, const char *user) {
    if (user || !check->source->remote) {
        struct buf text = {0};
        buf_putc(&text, '{');
        json_put_member(&text, "username", user);
        buf_putc(&text, '}');
        return output_parse(&text, check->arena);
    }
    struct api_request request = {"POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews",
                                  .body =
                                      "{\"apiVersion\":\"authentication.k8s.io/v1\",\"kind\":\"SelfSubjectReview\"}"};
    return json_map(remote_json(check->source->remote, request, check->arena, &(struct error){""}), "status.userInfo");
}

int command_check(struct invocation *call, struct error *err) {
    struct check check = {&call->source, .arena = &call->arena};
    struct reading reading = {.check = &check};
    struct strings files = {0};
    const char *user = NULL;
    const struct flag flags[] = {
        {"filename,f", FLAG_LIST, &files, "FILE|DIR|-", "The manifests. Repeatable."},
        {"namespace,n", FLAG_TEXT, &reading.namespace, "NAME", "For manifests that name none. Default: the context's."},
        {"skip", FLAG_LIST, &reading.skipped, "KIND", "Leave out this kind. Repeatable."},
        {"creator", FLAG_TEXT, &user, "USER", "Who creates them, for admission.lua and personal limits. Default: you."},
        OUTPUT_FLAG(&call->output),
        FLAGS_OF(source_flags(check.source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    bool ok = files.count || error_set(err, "name the manifests with -f FILE, -f DIR or -f -");
    bool dry = ok && !source_open(check.source, err);
    ok = ok && (!dry || check.source->forbidden) && (check.workloads = source_workloads(check.source, err));
    reading.namespace = str_or(reading.namespace, check.source->namespace);
    for (size_t i = 0; ok && i < files.count; i++)
        ok = manifests_read(files.items[i], read_item, &reading, err);
    ok = ok && (reading.count || error_set(err, "the manifests hold no object")) && load(&check, &dry, err);
    if (ok && dry)
        output_print(stderr, COLOUR_DIM,
                     "You may not read the whole cluster, so this asks the API server for dry runs.\n");
    else if (ok)
        check.user_info = identify(&check, user);
    int status = ok && judge(&check, dry, err) ? check_print(&check, reading.count, call->format, err) : EXIT_USAGE;
    HASH_CLEAR(hh, check.items);
    figures_free(&check.figures);
    return status;
}
