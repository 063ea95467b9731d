#include "cli/shared/crds.h"

#include "codec/fields.h"

const struct resource CRDS = {"CustomResourceDefinition", "customresourcedefinitions", {"apiextensions.k8s.io/v1"}};

bool crd_is_ours(const cJSON *crd) {
    /* A release that takes a CRD over leaves our labels on it, and writes its own name here. */
    const char *release = decode_annotation(crd, "meta.helm.sh/release-name");
    return str_eq(decode_label(crd, "app.kubernetes.io/name"), "bursar") &&
           (!release || str_eq(release, decode_label(crd, "app.kubernetes.io/instance")));
}

static bool is_served(struct remote *remote, const char *path, bool *served, struct error *err) {
    *served = remote_send(remote, (struct api_request){"GET", .path = path}, NULL, err);
    return *served || remote_status(remote) == 404;
}

/* Discovery needs no right. It shows no takeover, but it does show a group that bursar has not brought. */
static bool guess_owner(struct remote *remote, bool *foreign, struct error *err) {
    bool kinds = false, bursar = false;
    bool ok = is_served(remote, "/apis/" GPU_API, &kinds, err) && is_served(remote, "/apis/" BURSAR_API, &bursar, err);
    *foreign = ok && kinds && !bursar;
    return ok;
}

bool crd_check_owner(struct remote *remote, enum kind kind, bool *foreign, struct error *err) {
    const char *version = kind_info[kind].versions[0];
    struct arena arena = {0};
    const char *name = arena_printf(&arena, "%s.%.*s", kind_info[kind].resource, (int)strcspn(version, "/"), version);
    const cJSON *crd = NULL;
    struct error cause = {""};
    bool ok = name ? remote_get(remote, &CRDS, NULL, name, &arena, &crd, &cause) : error_no_memory(&cause);
    *foreign = crd && !crd_is_ours(crd);
    if (!ok && name && remote_status(remote) == 403)
        ok = guess_owner(remote, foreign, &cause);
    arena_free(&arena);
    return ok || error_set(err, "%s", cause.text);
}
