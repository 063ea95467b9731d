#include "model/key.h"

#include <stdio.h>

#include "model/accelerator.h"
#include "model/device_class.h"

#define SHORT_DOMAIN "gpu.cozystack.io/"
#define LONG_DOMAIN "gpuclass.cozystack.io/"

static bool set_key(struct key *key, enum key_type type, const char *name, size_t length) {
    key->type = type;
    snprintf(key->name, sizeof key->name, "%.*s", (int)length, name);
    return length < sizeof key->name;
}

static bool read_class_or_total(const char *name, struct key *key) {
    return name_is_label(name) &&
           set_key(key, str_eq(name, KEY_TOTAL_NAME) ? KEY_TOTAL : KEY_CLASS, name, strlen(name));
}

static bool has_quota_prefix(const char *spelling) {
    return str_starts(spelling, "requests.") || str_starts(spelling, "limits.");
}

static bool read_key(const char *spelling, struct key *key) {
    size_t length = strlen(spelling);
    if (!strchr(spelling, '/'))
        return read_class_or_total(spelling, key);
    if (str_starts(spelling, SHORT_DOMAIN))
        return read_class_or_total(spelling + strlen(SHORT_DOMAIN), key);
    if (str_eq(spelling, LONG_DOMAIN "devices"))
        return read_class_or_total(KEY_TOTAL_NAME, key);
    if (str_ends(spelling, "." LONG_DOMAIN "devices"))
        return set_key(key, KEY_CLASS, spelling, length - strlen("." LONG_DOMAIN "devices")) &&
               name_is_label(key->name) && !str_eq(key->name, KEY_TOTAL_NAME);
    if (key_mentioned(spelling))
        return false;
    if (str_ends(spelling, KEY_DEVICE_CLASS_SUFFIX))
        return set_key(key, KEY_DEVICE_CLASS, spelling, length - strlen(KEY_DEVICE_CLASS_SUFFIX)) &&
               name_is_subdomain(key->name) && set_key(key, KEY_DEVICE_CLASS, spelling, length);
    if (has_quota_prefix(spelling))
        spelling = strchr(spelling, '.') + 1;
    return !has_quota_prefix(spelling) && name_is_resource(spelling) &&
           set_key(key, KEY_RESOURCE, spelling, strlen(spelling));
}

bool key_parse(const char *spelling, struct key *key, struct error *err) {
    return read_key(spelling, key) ||
           error_set(err,
                     "malformed key \"%.128s\": want a GPUClass's name, total, a resource name such as nvidia.com/gpu, "
                     "or NAME" KEY_DEVICE_CLASS_SUFFIX,
                     spelling);
}

struct key key_of_device_class(const char *name) {
    struct key key = {.type = KEY_DEVICE_CLASS};
    snprintf(key.name, sizeof key.name, "%.*s" KEY_DEVICE_CLASS_SUFFIX, SUBDOMAIN_MAX, name);
    return key;
}

struct key key_of_implicit_resource(const char *device_class) {
    struct key key = {.type = KEY_RESOURCE};
    snprintf(key.name, sizeof key.name, DEVICE_CLASS_RESOURCE_PREFIX "%.*s", SUBDOMAIN_MAX, device_class);
    return key;
}

bool key_mentioned(const char *text) {
    return strstr(text, SHORT_DOMAIN) || strstr(text, LONG_DOMAIN);
}

/* Every KubeVirt pod asks for kvm and tun, which are no one's scarce devices. */
bool resource_is_device(const char *name) {
    return strchr(name, '/') && !str_starts(name, "devices.kubevirt.io/");
}

bool resource_is_guarded(const char *name, struct strings prefixes) {
    for (size_t i = 0; i < prefixes.count; i++)
        if (str_starts(name, prefixes.items[i]))
            return true;
    return false;
}

bool resource_is_guarded_accelerator(const char *name, struct strings prefixes) {
    for (size_t i = 0; i < prefixes.count; i++)
        if (str_starts(name, prefixes.items[i]) &&
            (!name_is_of_other_device(name) || name_is_of_other_device(prefixes.items[i])))
            return true;
    return false;
}
