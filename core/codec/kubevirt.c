#include "codec/kubevirt.h"

#include "base/strings.h"
#include "model/amounts.h"
#include "model/key.h"

/* Moves the arena into the record, whose first member it is. */
static void *finish(void *record, struct arena *arena) {
    if (record && !arena->failed) {
        *(struct arena *)record = *arena;
        return record;
    }
    arena_free(arena);
    return NULL;
}

static void append(struct strings *list, const char *text, struct arena *arena) {
    strings_add(list, arena_strdup(arena, text), arena);
}

/* One more than a VMI may take is enough to refuse it. */
static struct vmi_devices decode_devices(const cJSON *list, struct arena *arena) {
    size_t most = (size_t)min64((int64_t)json_count(list), MAX_VMI_UNITS + 1);
    struct vmi_devices devices = {ARENA_NEW(arena, struct vmi_device, most), 0};
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (devices.items && devices.count < most)
            devices.items[devices.count++] =
                (struct vmi_device){decode_text(item, "name", "", arena), decode_text(item, "deviceName", "", arena)};
    return devices;
}

static struct references decode_references(const cJSON *object, struct arena *arena) {
    return references_parse(decode_annotation(object, REFERENCES_ANNOTATION), arena);
}

static void decode_requests(const cJSON *domain, struct arena *arena, struct vmi *vmi) {
    vmi->gpus = decode_devices(json_list(domain, "devices.gpus"), arena);
    vmi->host_devices = decode_devices(json_list(domain, "devices.hostDevices"), arena);
    const cJSON *item, *requests = json_map(domain, "resources.requests");
    cJSON_ArrayForEach (item, requests)
        append(&vmi->resources, resource_is_device(item->string) ? item->string : NULL, arena);
    if (json_count(requests) > AMOUNTS_MAX) /* Too many to search for each limit. A name is then listed twice. */
        requests = NULL;
    cJSON_ArrayForEach (item, json_map(domain, "resources.limits"))
        append(&vmi->resources,
               resource_is_device(item->string) && !json_get(requests, item->string) ? item->string : NULL, arena);
}

struct vmi *vmi_decode(const cJSON *object) {
    struct arena arena = {0};
    struct vmi *vmi = ARENA_NEW(&arena, struct vmi, 1);
    if (!vmi)
        return NULL;
    const char *phase = json_text(object, "status.phase");
    *vmi = (struct vmi){
        .name = decode_text(object, "metadata.name", "", &arena),
        .uid = decode_text(object, "metadata.uid", "", &arena),
        .node = decode_text(object, "status.nodeName", NULL, &arena),
        .user = decode_user(object, &arena),
        .rv = decode_meta(object).rv,
        .final = str_eq(phase, "Succeeded") || str_eq(phase, "Failed"),
        .deleting = json_text(object, "metadata.deletionTimestamp") != NULL,
        .labelled = str_eq(decode_label(object, REFERENCE_LABEL), "true"),
    };
    const cJSON *item;
    cJSON_ArrayForEach (item, json_list(object, "metadata.ownerReferences"))
        vmi->has_vm |= str_eq(json_text(item, "kind"), kind_info[KIND_VM].name);
    cJSON_ArrayForEach (item, json_map(object, "status.activePods"))
        append(&vmi->active_pods, item->string, &arena);
    if (vmi->labelled) {
        vmi->references = decode_references(object, &arena);
        decode_requests(json_at(object, "spec.domain"), &arena, vmi);
    }
    return finish(vmi, &arena);
}

void vmi_free(struct vmi *vmi) {
    if (vmi)
        arena_free(&vmi->arena);
}

void vmi_patch_parents(struct buf *patch, const cJSON *object) {
    static const char *const steps[][3] = {
        {"spec", "/spec", "{}"},
        {"domain", "/spec/domain", "{}"},
        {"devices", "/spec/domain/devices", "{}"},
        {"gpus", "/spec/domain/devices/gpus", "[]"},
    };
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        object = json_get(object, steps[i][0]);
        if (object && !cJSON_IsNull(object))
            continue;
        patch_begin(patch, "add", steps[i][1]);
        buf_printf(patch, "%s}", steps[i][2]);
    }
}

void vmi_patch_gpu(struct buf *patch, const char *name, const char *resource) {
    patch_begin(patch, "add", "/spec/domain/devices/gpus/-");
    buf_putc(patch, '{');
    json_put_member(patch, "name", name);
    json_put_member(patch, "deviceName", resource);
    buf_puts(patch, "}}");
}

struct vm *vm_decode(const cJSON *object) {
    struct arena arena = {0};
    struct vm *vm = ARENA_NEW(&arena, struct vm, 1);
    if (!vm)
        return NULL;
    const char *strategy = json_text(object, "spec.runStrategy");
    bool always = str_eq(strategy, "Always") || json_true(object, "spec.running");
    vm->references = decode_references(json_at(object, "spec.template"), &arena);
    vm->replaces_vmi = always || str_eq(strategy, "Once");
    vm->starts_again = vm->replaces_vmi || str_eq(strategy, "RerunOnFailure");
    return finish(vm, &arena);
}

void vm_free(struct vm *vm) {
    if (vm)
        arena_free(&vm->arena);
}

struct permitted *permitted_decode(const cJSON *object) {
    struct arena arena = {0};
    struct permitted *permitted = ARENA_NEW(&arena, struct permitted, 1);
    if (!permitted)
        return NULL;
    permitted->namespace = decode_text(object, "metadata.namespace", "", &arena);
    permitted->name = decode_text(object, "metadata.name", "", &arena);
    /* virt-operator gives these phases only to an object in its own namespace. A create cannot set a status. */
    const char *phase = json_text(object, "status.phase");
    if (permitted->namespace && (str_eq(phase, "Deploying") || str_eq(phase, "Deployed")))
        permitted->controller =
            arena_printf(&arena, "system:serviceaccount:%s:kubevirt-controller", permitted->namespace);
    const cJSON *item, *devices = json_map(object, "spec.configuration.permittedHostDevices");
    permitted->restricted = devices != NULL;
    static const char *const lists[] = {"pciHostDevices", "mediatedDevices", "usb"};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        cJSON_ArrayForEach (item, json_list(devices, lists[i]))
            append(&permitted->resources, json_text(item, "resourceName"), &arena);
    return finish(permitted, &arena);
}

void permitted_free(struct permitted *permitted) {
    if (permitted)
        arena_free(&permitted->arena);
}
