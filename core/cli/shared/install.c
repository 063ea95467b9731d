#include "cli/shared/install.h"

#define ADMISSION_API "admissionregistration.k8s.io/v1"

const struct resource VALIDATING_WEBHOOKS = {
    "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", {ADMISSION_API}};
const struct resource MUTATING_WEBHOOKS = {
    "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", {ADMISSION_API}};
static const struct resource ROLE_BINDINGS = {
    "ClusterRoleBinding", "clusterrolebindings", {"rbac.authorization.k8s.io/v1"}};

/* Anyone can make a ConfigMap of our name, but only an administrator the webhook configuration. */
const char *install_namespace(struct remote *remote, struct arena *arena) {
    const cJSON *object = NULL;
    remote_get(remote, &VALIDATING_WEBHOOKS, NULL, "bursar", arena, &object, NULL);
    const cJSON *list = json_list(object, "webhooks");
    return list ? json_text(list->child, "clientConfig.service.namespace") : NULL;
}

/* In an outage the webhook configurations are the first things that get deleted. The replicas run on without them, for
 * as long as they have their rights. */
bool install_is_gone(struct remote *remote, struct error *err) {
    static const struct resource *const parts[] = {&VALIDATING_WEBHOOKS, &MUTATING_WEBHOOKS, &ROLE_BINDINGS};
    struct arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LEN(parts); i++) {
        const cJSON *object;
        ok = remote_get(remote, parts[i], NULL, "bursar", &arena, &object, err) &&
             (!object ||
              error_set(err, "bursar is still installed (%s bursar exists); run helm uninstall first", parts[i]->kind));
    }
    arena_free(&arena);
    return ok;
}
