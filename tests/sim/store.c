/* The model's etcd. It keeps every version, so that the state at any position can be looked up. */
#include <stdlib.h>

#include "model/claim.h"
#include "tests/sim/sim.h"

const char *const team_names[TEAMS] = {OWN_NAMESPACE, "org", "lab", "vision", "speech", "robots", "spare"};
const char *const key_names[KEYS] = {"h100", "l4", "total"};
const char *const user_names[PEOPLE + 1] = {NULL, "p1", "p2"};

const char *resource_of(enum kind kind) {
    return kind == KIND_LEDGER ? "gpuledgers" : kind_info[kind].resource;
}

enum team team_named(const char *name) {
    enum team team = TEAMS - 1;
    while (team != NOBODY && !str_eq(team_names[team], name))
        team--;
    return team;
}

int number_of(const char *name) {
    return name && *name ? (int)strtol(name + 1, NULL, 10) : 0;
}

static bool is_namespaced(enum kind kind) {
    return kind == KIND_POD || kind_is_claim(kind) || kind == KIND_VMI || kind == KIND_RESOURCE_CLAIM ||
           kind == KIND_CLAIM_TEMPLATE || kind == KIND_CONFIGMAP;
}

struct slot *slot_find(enum kind kind, enum team team, const char *name) {
    struct slot *slot = sim.slots[kind];
    while (slot && ((is_namespaced(kind) && slot->team != team) || !str_eq(slot->name, name)))
        slot = slot->next;
    return slot;
}

struct slot *slot_get(enum kind kind, enum team team, const char *name) {
    struct slot *slot = slot_find(kind, team, name);
    if (slot)
        return slot;
    slot = ARENA_NEW(&sim.arena, struct slot, 1);
    *slot = (struct slot){.kind = kind, .team = team, .name = arena_strdup(&sim.arena, name)};
    LL_APPEND(sim.slots[kind], slot);
    return slot;
}

struct object *object_at(const struct slot *slot, int64_t rv) {
    struct object *object = slot ? slot->latest : NULL;
    while (object && object->rv > rv)
        object = object->previous;
    return object && !object->deleted ? object : NULL;
}

struct object *object_now(const struct slot *slot) {
    return object_at(slot, NEVER);
}

struct object object_new(struct slot *slot) {
    return (struct object){.slot = slot,
                           .uid = ++sim.uids,
                           .user = sim.has_people ? draw(1, PEOPLE) : 0,
                           .created_ms = sim.now.unix_ms / SECOND_MS * SECOND_MS};
}

struct object *store_put(struct object object) {
    struct slot *slot = object.slot;
    struct object *stored = ARENA_NEW(&sim.arena, struct object, 1);
    sim.revision += draw(1, 2); /* Kinds that no one watches change too. */
    *stored = object;
    stored->rv = sim.revision;
    stored->changed_at = object.changed_at ? object.changed_at : sim.revision;
    stored->generation = max64(object.generation, 1);
    stored->previous = slot->latest;
    stored->next_of_kind = NULL;
    stored->json = NULL;
    if (sim.lends && object.node && !object.placed_ms)
        stored->placed_ms = sim.now.unix_ms;
    if (slot->latest && slot->latest->deleted && is_namespaced(slot->kind))
        note(EVENT_RECREATED);
    slot->latest = stored;
    *(sim.last[slot->kind] ? &sim.last[slot->kind]->next_of_kind : &sim.first[slot->kind]) = stored;
    sim.last[slot->kind] = stored;
    sim.use_changed = true;
    TRACE("etcd %s %s %s", object.deleted ? "deletes" : "stores", resource_of(slot->kind), object_json(stored));
    network_announce(slot->kind);
    return stored;
}

struct object *store_change(struct object object) {
    object.generation++;
    object.changed_at = 0;
    return store_put(object);
}

void store_delete(const struct object *object) {
    if (!object)
        return;
    struct object last = *object;
    last.deleted = true;
    store_put(last);
}

void store_restore(int64_t rv) {
    for (enum kind kind = 0; kind <= KIND_LEDGER; kind++) {
        struct object **end = &sim.first[kind];
        for (sim.last[kind] = NULL; *end && (*end)->rv <= rv; end = &(*end)->next_of_kind)
            sim.last[kind] = *end;
        *end = NULL;
        for (struct slot *slot = sim.slots[kind]; slot; slot = slot->next)
            while (slot->latest && slot->latest->rv > rv)
                slot->latest = slot->latest->previous;
    }
}

/* Each of these closes the metadata, and writes what follows it. */

static void put_annotations(struct buf *out, const struct object *object) {
    if (!object->job.gang && !object->job.annotation && !object->made.marked && !object->user)
        return;
    buf_puts(out, ",'annotations':{");
    if (object->job.gang)
        buf_printf(out, "'bursar.dev/gang':'g%d','bursar.dev/gang-size':'%d'", object->job.gang,
                   sim.shapes[object->job.gang].size);
    if (object->made.marked)
        buf_printf(out, "'bursar.dev/waits-with':'%s/u%d'", object->made.pod->name, object->made.owner);
    json_put_member(out, "bursar.dev/room", object->job.annotation);
    json_put_member(out, "bursar.dev/user", user_names[object->user]);
    buf_putc(out, '}');
}

static void put_gates(struct buf *out, const struct object *pod) {
    if (!pod->gated && !pod->job.gated)
        return;
    buf_puts(out, ",'schedulingGates':[");
    if (pod->gated)
        buf_printf(out, "{'name':'%s'}%s", pod->referring ? CLAIMS_GATE : "example.com/queue",
                   pod->job.gated ? "," : "");
    buf_puts(out, pod->job.gated ? "{'name':'bursar.dev/budget'}]" : "]");
}

static void put_pod_status(struct buf *out, const struct object *pod) {
    if (!pod->finished && !pod->job.names_claim && !pod->placed_ms && !pod->unschedulable && !pod->end.marked)
        return;
    buf_printf(out, ",'status':{'phase':'%s'", pod->job.failed ? "Failed" : pod->finished ? "Succeeded" : "Pending");
    if (pod->job.names_claim)
        buf_printf(out, ",'resourceClaimStatuses':[{'name':'gpu','resourceClaimName':'c%d'}]", pod->uid);
    buf_puts(out, ",'conditions':[");
    if (pod->placed_ms)
        buf_printf(out, "{'type':'PodScheduled','status':'True','lastTransitionTime':'%s'}",
                   timestamp_format(pod->placed_ms).text);
    else if (pod->unschedulable)
        buf_puts(out, "{'type':'PodScheduled','status':'False','reason':'Unschedulable'}");
    if (pod->end.marked) {
        json_put_comma(out);
        buf_puts(out, "{'type':'DisruptionTarget','status':'True'}");
    }
    buf_putc(out, ']');
    buf_putc(out, '}');
}

static void put_pod(struct buf *out, const struct object *pod) {
    if (pod->vmi)
        buf_printf(out,
                   ",'labels':{'kubevirt.io':'virt-launcher'%s%s},'ownerReferences':[{'apiVersion':'kubevirt.io/v1',"
                   "'kind':'VirtualMachineInstance','name':'vm','uid':'u%d','controller':true}]",
                   pod->referring ? ",'" REFERENCE_LABEL "':'true'" : "",
                   pod->migrating ? ",'kubevirt.io/migrationJobUID':'m'" : "", pod->vmi);
    if (pod->preemptible)
        buf_printf(out, ",'labels':{'bursar.dev/preemptible':'%s'}", pod->preemptible == CHOICE_YES ? "true" : "false");
    if (pod->deleting)
        json_put_integer(out, "deletionGracePeriodSeconds", pod->end.grace_s);
    buf_puts(out, "},'spec':{'containers':[{'resources':{'limits':{");
    if (pod->units)
        buf_printf(out, "'%s':'%d'", pod->slot ? GPU : "amd.com/nic", pod->units);
    buf_puts(out, "}}}]");
    put_gates(out, pod);
    if (pod->end.grace_s)
        json_put_integer(out, "terminationGracePeriodSeconds", pod->end.grace_s);
    if (pod->job.priority)
        json_put_integer(out, "priority", pod->job.priority);
    if (pod->job.templated)
        buf_puts(out, ",'resourceClaims':[{'name':'gpu','resourceClaimTemplateName':'" TEMPLATE "'}]");
    if (pod->node)
        buf_printf(out, ",'nodeName':'n%d'", pod->node);
    for (int i = 0; i < pod->padding; i++)
        buf_printf(out, "%s'key%d':'%060d'%s", i ? "," : ",'nodeSelector':{", i, 0, i + 1 < pod->padding ? "" : "}");
    buf_putc(out, '}');
    put_pod_status(out, pod);
}

#define DEVICES                                                                         \
    "{'devices':{'requests':[{'name':'gpu','exactly':{'deviceClassName':'" DEVICE_CLASS \
    "','allocationMode':'ExactCount','count':%d}}]}}"

static void put_resource_claim(struct buf *out, const struct object *claim) {
    const struct slot *pod = claim->made.pod;
    if (pod)
        buf_printf(out,
                   ",'ownerReferences':[{'apiVersion':'v1','kind':'Pod','name':'%s','uid':'u%d','controller':true}]",
                   pod->name, claim->made.owner);
    buf_printf(out, "},'spec':" DEVICES, claim->units);
    if (pod && claim->made.reserved_for)
        buf_printf(out, ",'status':{'allocation':{},'reservedFor':[{'resource':'pods','name':'%s','uid':'u%d'}]}",
                   pod->name, claim->made.reserved_for);
}

static void put_vmi(struct buf *out, const struct object *vmi) {
    const struct object *const *claims = vmi->vm.claims;
    if (vmi->referring) {
        buf_puts(out, ",'labels':{'" REFERENCE_LABEL "':'true'},'annotations':{'" REFERENCES_ANNOTATION "':'[");
        for (int i = 0; i < VM_CLAIMS && claims[i]; i++)
            buf_printf(out, "%s{\\'claim\\':\\'%s\\'}", i ? "," : "", claims[i]->slot->name);
        buf_puts(out, "]'}");
    }
    buf_puts(out, "},'spec':{'domain':{'devices':{'gpus':[");
    for (int i = 0; i < VM_CLAIMS && claims[i]; i++) {
        for (int unit = 0; unit < claims[i]->units; unit++) {
            json_put_comma(out);
            buf_printf(out, "{'name':'gpuclaim-%d-%d','deviceName':'" GPU "'}", i, unit);
        }
    }
    buf_puts(out, "]}}},'status':{'activePods':{");
    for (int i = 0; i < VM_LAUNCHERS; i++) {
        if (vmi->vm.listed[i]) {
            json_put_comma(out);
            buf_printf(out, "'u%d':''", vmi->vm.listed[i]);
        }
    }
    buf_puts(out, "}}");
}

static void put_limits(struct buf *out, const int limits[KEYS]) {
    buf_puts(out, "'limits':{");
    for (enum key key = 0; key < KEYS; key++)
        if (limits[key] != NO_LIMIT)
            json_put_integer(out, key_names[key], limits[key]);
    buf_putc(out, '}');
}

static void put_budget(struct buf *out, const struct object *budget) {
    buf_puts(out, "},'spec':{");
    put_limits(out, budget->limits);
    if (sim.has_people) {
        buf_puts(out, ",'perUser':{");
        put_limits(out, budget->personal_limits);
        buf_putc(out, '}');
    }
    json_put_member(out, "parent", budget->parent ? team_names[budget->parent] : NULL);
    if (budget->guaranteed)
        buf_printf(out, ",'guaranteed':{'%s':%d}", key_names[sim.guaranteed_key], budget->guaranteed);
    if (budget->preemptible)
        buf_printf(out, ",'preemptible':%s", budget->preemptible == CHOICE_YES ? "true" : "false");
    if (budget->when_full)
        json_put_member(out, "whenFull", budget->when_full == WHEN_FULL_WAIT ? "Wait" : "Refuse");
    buf_putc(out, '}');
}

static void put_rest(struct buf *out, enum kind kind, const char *name, const struct object *object) {
    if (kind == KIND_POD)
        put_pod(out, object);
    else if (kind == KIND_VMI)
        put_vmi(out, object);
    else if (kind == KIND_BUDGET)
        put_budget(out, object);
    else if (kind_is_claim(kind))
        buf_printf(out, "},'spec':{'className':'h100','count':%d}", object->units);
    else if (kind == KIND_RESOURCE_CLAIM)
        put_resource_claim(out, object);
    else if (kind == KIND_CLAIM_TEMPLATE)
        buf_printf(out, "},'spec':{'spec':" DEVICES "}", object->units);
    else if (kind == KIND_CLASS)
        buf_printf(out, "},'spec':{'weight':%d,'source':{%s}}", object->units,
                   str_eq(name, key_names[KEY_H100]) ? "'devicePlugin':{'resourceName':'" GPU "'}"
                                                     : "'dra':{'deviceClassName':'" DEVICE_CLASS "'}");
    else if (kind == KIND_NODE)
        buf_printf(out, "},'status':{'allocatable':{'" GPU "':'%d'},'conditions':[{'type':'Ready','status':'True'}]}",
                   node_units());
    else if (kind == KIND_NAMESPACE && object->parent)
        buf_printf(out, ",'labels':{'bursar.dev/parent':'%s'}}", team_names[object->parent]);
    else if (kind == KIND_CONFIGMAP && object->data)
        buf_printf(out, "},'data':%s", object->data);
    else
        buf_putc(out, '}');
}

static const char *render(enum kind kind, enum team team, const char *name, const struct object *object) {
    struct buf out = {0};
    buf_puts(&out, "{'metadata':{");
    json_put_member(&out, "namespace", is_namespaced(kind) ? team_names[team] : NULL);
    json_put_member(&out, "name", name);
    buf_printf(&out, ",'uid':'u%d','generation':%d", object->uid, (int)object->generation);
    json_put_member(&out, "resourceVersion", object->rv ? rv_format((rv_t)object->rv).text : NULL);
    if (object->vmi || object->job.gated || kind_is_claim(kind))
        json_put_member(&out, "creationTimestamp", timestamp_format(object->created_ms).text);
    json_put_member(&out, "deletionTimestamp",
                    !object->deleting  ? NULL
                    : kind == KIND_POD ? timestamp_format(object->end.deleted_ms).text
                                       : "2027-03-01T12:00:00Z");
    if (object->finalizer)
        buf_printf(&out, ",'finalizers':['%s']", kind_info[kind].finalizer);
    if (kind != KIND_LEDGER && kind_info[kind].role == ROLE_CHARGED)
        put_annotations(&out, object);
    put_rest(&out, kind, name, object);
    for (char *at = out.data; at && (at = strchr(at, '\''));)
        *at = '"';
    json_put_member(&out, "data", kind == KIND_LEDGER ? object->data : NULL);
    if (object->status)
        buf_printf(&out, ",\"status\":%s", object->status);
    buf_putc(&out, '}');
    const char *json = arena_strndup(&sim.arena, buf_text(&out), out.length);
    buf_free(&out);
    return json;
}

const char *object_json(struct object *object) {
    if (!object->json)
        object->json = render(object->slot->kind, object->slot->team, object->slot->name, object);
    return object->json;
}

const char *request_json(const struct request *request) {
    return render(request->kind, request->team, request->name, &request->object);
}
