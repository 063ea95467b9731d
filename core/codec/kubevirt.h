/* kubevirt.h: what matters of KubeVirt's objects. Each record lives in its own arena; a decoder returns NULL when out
 * of memory. */
#pragma once

#include "codec/claim.h"

struct vmi_device {
    const char *name, *resource;
};

struct vmi_devices {
    struct vmi_device *items;
    size_t count;
};

struct vmi {
    struct arena arena;
    const char *name, *uid, *node, *user;
    rv_t rv;
    uint32_t listing;
    bool final, deleting, has_vm;
    struct strings active_pods; /* Their uids. */

    bool labelled; /* Only then is the rest filled in. */
    struct references references;
    struct vmi_devices gpus, host_devices;
    struct strings resources; /* The devices among the keys of spec.domain.resources. */
};

struct vmi *vmi_decode(const cJSON *object);
void vmi_free(struct vmi *vmi); /* Accepts NULL. */

/* Appends the JSON Patch operations that create what is missing of spec.domain.devices.gpus, and add one entry. */
void vmi_patch_parents(struct buf *patch, const cJSON *object);
void vmi_patch_gpu(struct buf *patch, const char *name, const char *resource);

struct vm {
    struct arena arena;
    uint32_t listing;
    struct references references;
    bool replaces_vmi; /* Its VMI is restarted by deleting it; otherwise by deleting the pod, which fails it. */
    bool starts_again;
};

struct vm *vm_decode(const cJSON *object);
void vm_free(struct vm *vm); /* Accepts NULL. */

/* What the KubeVirt object permits: the devices of its permittedHostDevices, and one user to make launchers. */
struct permitted {
    struct arena arena;
    uint32_t listing;
    const char *namespace, *name;
    const char *controller; /* NULL unless virt-operator has taken the object on. */
    bool restricted;
    struct strings resources;
};

struct permitted *permitted_decode(const cJSON *object);
void permitted_free(struct permitted *permitted); /* Accepts NULL. */
