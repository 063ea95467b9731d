#include "cli/shared/install.h"
#include "cli/doctor/doctor.h"
#include "cli/shared/crds.h"
#include "cli/shared/replicas.h"
#include "daemon/ca_bundles.h"
#include "daemon/tls_secret.h"
#include "ledger/page.h"

#define OUR_PODS "-l app.kubernetes.io/name=bursar"

static const char *read_logs(struct doctor *doctor) {
    return doctor_kubectl(doctor, "to read why", "logs " OUR_PODS " --prefix --tail=50");
}

/* False if there is no object to look at. What is missing from a cluster is a problem, and from files it is not. */
static bool fetch(struct doctor *doctor, const struct resource *resource, bool namespaced, const char *name,
                  const char *remedy, const cJSON **object) {
    struct source *source = doctor->source;
    struct error err;
    *object = NULL;
    if (!source_get(source, resource, namespaced ? source->settings.namespace : NULL, name, &source->arena, object,
                    &err))
        doctor_tell(doctor, source->forbidden ? RESULT_SKIPPED : RESULT_PROBLEM, NULL, "%s", err.text);
    else if (!*object && source->remote)
        doctor_tell(doctor, RESULT_PROBLEM, remedy, "%s %s does not exist", resource->kind, name);
    return *object != NULL;
}

/* By discovery, which needs no right and shows what is really served. */
static void check_crd(struct doctor *doctor, const char *api_version, const char *plural) {
    struct source *source = doctor->source;
    struct error err;
    const char *path = str_or(arena_printf(&source->arena, "/apis/%s", api_version), "/");
    const cJSON *served = remote_json(source->remote, (struct api_request){"GET", .path = path}, &source->arena, &err),
                *entry;
    cJSON_ArrayForEach (entry, json_list(served, "resources"))
        if (str_eq(json_text(entry, "name"), plural))
            return;
    doctor_tell(doctor, RESULT_PROBLEM, doctor_upgrade(doctor, NULL), "%s of %s is not served", plural, api_version);
}

static void check_owner(struct doctor *doctor, enum kind kind) {
    struct error err;
    bool foreign;
    if (!crd_check_owner(doctor->source->remote, kind, &foreign, &err))
        doctor_tell(doctor, RESULT_SKIPPED, NULL, "%s", err.text);
    else if (foreign)
        doctor_tell(doctor, RESULT_PROBLEM, "remove that controller, or bursar: both would bind the same claims",
                    "another controller, probably Cozystack's own, has taken over the kind %s", kind_info[kind].name);
}

static void check_crds(struct doctor *doctor) {
    size_t before = doctor->problems;
    check_crd(doctor, BURSAR_API, "gpuledgers");
    for (const struct kind_info *kind = kind_info; kind < kind_info + KIND_COUNT; kind++)
        if (str_eq(kind->versions[0], BURSAR_API) || str_eq(kind->versions[0], GPU_API))
            check_crd(doctor, kind->versions[0], kind->resource);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (str_eq(kind_info[kind].versions[0], GPU_API))
            check_owner(doctor, kind);
    if (doctor->problems == before)
        doctor_tell(doctor, RESULT_OK, NULL, "all are served");
}

/* Returns the certificate that is served, or NULL. */
static const char *check_certificate(struct doctor *doctor) {
    static const struct resource secrets = {"Secret", "secrets", {"v1"}};
    const char *remedy = doctor_kubectl(doctor, "to have a running replica, or cert-manager, make a new one",
                                        "delete secret bursar-tls");
    struct source *source = doctor->source;
    const cJSON *object;
    struct tls_secret secret;
    struct error err;
    if (!fetch(doctor, &secrets, true, "bursar-tls",
               "start a replica; with cert-manager, look at its Certificate bursar", &object))
        return NULL;
    const char *name = DOCTOR_TEXT(doctor, "bursar.%s.svc", source->settings.namespace);
    if (!tls_secret_read(&secret, object, name, &err)) {
        doctor_tell(doctor, RESULT_SKIPPED, NULL, "%s", err.text);
        return NULL;
    }
    struct x509_facts facts = secret.current.facts;
    int64_t left_ms = facts.not_after_ms - source->now_ms;
    if (secret.current.flaw)
        doctor_tell(doctor, RESULT_PROBLEM, remedy, "Secret bursar-tls cannot be served: %s", secret.current.flaw);
    else if (left_ms < (facts.not_after_ms - facts.not_before_ms - X509_BACKDATE_MS) / 10)
        doctor_tell(doctor, RESULT_PROBLEM, remedy, "it %s at %s, and has not been renewed",
                    left_ms > 0 ? "expires" : "expired", timestamp_format(facts.not_after_ms).text);
    else
        doctor_tell(doctor, RESULT_OK, NULL, "good for %s until %s", name, timestamp_format(facts.not_after_ms).text);
    const char *certificate = secret.current.flaw ? NULL : arena_strdup(&source->arena, secret.current.certificate);
    arena_free(&secret.arena);
    return certificate;
}

static const cJSON *need_webhook(struct doctor *doctor, const struct resource *resource, const cJSON *configuration,
                                 const char *name) {
    const cJSON *webhook;
    cJSON_ArrayForEach (webhook, json_list(configuration, "webhooks"))
        if (str_eq(json_text(webhook, "name"), name))
            return webhook;
    doctor_tell(doctor, RESULT_PROBLEM, doctor_upgrade(doctor, NULL), "%s bursar lacks the webhook %s", resource->kind,
                name);
    return NULL;
}

static void check_configuration(struct doctor *doctor, const struct resource *resource, const char *needed,
                                const char *certificate) {
    const char *remedy =
        "a running replica repairs it, or cert-manager's CA injector; have GitOps tools ignore caBundle";
    const cJSON *object;
    if (!fetch(doctor, resource, false, "bursar", doctor_upgrade(doctor, NULL), &object))
        return;
    size_t before = doctor->problems;
    const cJSON *found = need_webhook(doctor, resource, object, needed);
    if (found && resource == &MUTATING_WEBHOOKS && need_webhook(doctor, resource, object, "queue.bursar.dev") &&
        doctor->source->settings.dra)
        need_webhook(doctor, resource, object, "queued-resourceclaims.bursar.dev");
    if (str_eq(json_text(found, "failurePolicy"), "Ignore") && !doctor->source->settings.fail_open)
        doctor_tell(doctor, RESULT_PROBLEM, doctor_upgrade(doctor, NULL),
                    "%s has failurePolicy Ignore, which the chart's values do not say", needed);
    struct ca_bundles bundles;
    if (ca_bundles_read(&bundles, object, NULL)) { /* Not one that was only rendered, and so has no caBundle yet. */
        if (strings_have(bundles.entries, ""))
            doctor_tell(doctor, RESULT_PROBLEM, remedy, "%s bursar lacks a caBundle", resource->kind);
        else if (certificate && !ca_bundles_trust(&bundles, certificate))
            doctor_tell(doctor, RESULT_PROBLEM, remedy, "a caBundle of %s bursar does not trust the certificate",
                        resource->kind);
        arena_free(&bundles.arena);
    }
    if (doctor->problems == before)
        doctor_tell(doctor, RESULT_OK, NULL, "%s bursar is in order", resource->kind);
}

/* Only bursar refuses a malformed key, so its refusal proves the whole way, even where the webhooks fail open. */
static void check_answer(struct doctor *doctor) {
    static const char probe[] = "{\"apiVersion\":\"" BURSAR_API "\",\"kind\":\"GPUBudget\",\"metadata\":{\"name\":"
                                "\"bursar-doctor-probe\"},\"spec\":{\"limits\":{\"doctor probe\":1}}}";
    const char *remedy = "see that a replica is ready, and that the API server can reach the Service bursar through "
                         "any NetworkPolicy or firewall";
    struct remote *remote = doctor->source->remote;
    struct error err;
    if (remote_send(remote, (struct api_request){"POST", "/apis/" BURSAR_API "/gpubudgets?dryRun=All", .body = probe},
                    NULL, &err))
        doctor_tell(doctor, RESULT_PROBLEM, remedy,
                    "a dry run that bursar would refuse was admitted, so it is not being asked");
    else if (strstr(err.text, "doctor probe"))
        doctor_tell(doctor, RESULT_OK, NULL, "bursar answered a dry run");
    else if (remote_status(remote) == 403 || remote_status(remote) == 404)
        doctor_tell(doctor, RESULT_SKIPPED, NULL, "%s", err.text);
    else
        doctor_tell(doctor, RESULT_PROBLEM, remedy, "a dry run got no verdict: %s", err.text);
}

static void check_replicas(struct doctor *doctor) {
    static const struct resource deployments = {"Deployment", "deployments", {"apps/v1"}};
    struct source *source = doctor->source;
    struct replicas replicas;
    struct error err;
    if (!replicas_read(source, &source->arena, &replicas, &err)) {
        doctor_tell(doctor, source->forbidden ? RESULT_SKIPPED : RESULT_PROBLEM, NULL, "%s", err.text);
        return;
    }
    size_t before = doctor->problems;
    const cJSON *deployment;
    fetch(doctor, &deployments, true, "bursar", doctor_upgrade(doctor, NULL), &deployment);
    int64_t wanted = max64(1, json_integer(deployment, "spec.replicas", 1));
    if ((int64_t)replicas.live < wanted)
        doctor_tell(doctor, RESULT_PROBLEM, doctor_kubectl(doctor, "to see why", "describe deployments,pods " OUR_PODS),
                    "%zu of %lld have reported in the last %d s", replicas.live, (long long)wanted,
                    PRESENCE_STALE_MS / SECOND_MS);
    struct stored_policy stored = stored_policy_read(source, &source->arena);
    for (const struct replica_report *replica = replicas.items; replica < replicas.items + replicas.live; replica++) {
        const char *why = replicas_policy_difference(replica, &stored, &source->arena);
        if (replica->trouble)
            doctor_tell(doctor, RESULT_PROBLEM, read_logs(doctor), "%s is not ready: %s", replica->name,
                        replica->trouble);
        else if (why && !*stored.error.text) /* The engine tells of a policy that loads nowhere. */
            doctor_tell(doctor, RESULT_PROBLEM,
                        DOCTOR_TEXT(doctor, "to compare them, run: %s", doctor_program(doctor, "bursar policy status")),
                        "%s runs another policy: %s", replica->name, why);
        if (!str_eq(replica->version, BURSAR_VERSION))
            doctor_tell(doctor, RESULT_NOTE, NULL, "%s is version %s, and this command " BURSAR_VERSION, replica->name,
                        replica->version);
    }
    if (doctor->problems == before)
        doctor_tell(doctor, RESULT_OK, NULL, "%zu ready", replicas.live);
}

static void check_lease(struct doctor *doctor) {
    const cJSON *lease;
    size_t before = doctor->problems;
    if (fetch(doctor, &LEASES, true, "bursar", "start a replica", &lease)) {
        const char *holder = str_or(json_text(lease, "spec.holderIdentity"), "");
        int64_t renewed_ms;
        if (*holder && timestamp_parse(json_text(lease, "spec.renewTime"), &renewed_ms) &&
            renewed_ms >= clock_now().unix_ms - PRESENCE_STALE_MS)
            doctor_tell(doctor, RESULT_OK, NULL, "held by %s", holder);
        else
            doctor_tell(doctor, RESULT_PROBLEM, read_logs(doctor),
                        "no replica leads, so no status is written and no claim is bound");
    }
    if (doctor->problems > before)
        doctor_check_gated_pods(doctor);
}

static void check_ledger(struct doctor *doctor) {
    static const struct resource ledgers = {"GPULedger", "gpuledgers", {BURSAR_API}};
    const char *remedy = "a running replica opens it again in about 40 s; keep backup and GitOps tools from writing it";
    const cJSON *ledger;
    if (!fetch(doctor, &ledgers, false, "cluster", remedy, &ledger))
        return;
    struct floors floors = {0};
    const char *holds;
    enum seal seal =
        page_read_head(str_or(json_text(ledger, "data"), ""), str_or(json_text(ledger, "metadata.uid"), ""),
                       json_integer(ledger, "metadata.generation", 0), &floors, &holds);
    if (seal == SEAL_BROKEN)
        doctor_tell(doctor, RESULT_PROBLEM, remedy,
                    "it is new, or was edited or restored, so GPU requests get no verdict");
    else if (seal == SEAL_LATER)
        doctor_tell(doctor, RESULT_SKIPPED, NULL, "it is in the format of a later release");
    else
        doctor_tell(doctor, RESULT_OK, NULL, "its seal is intact");
}

void doctor_check_install(struct doctor *doctor) {
    static const struct {
        const char *name;
        void (*run)(struct doctor *doctor);
    } live[] = {{"Webhooks", check_answer}, {"CRDs", check_crds},     {"Replicas", check_replicas},
                {"Lease", check_lease},     {"Ledger", check_ledger}, {"Queue", doctor_check_queue_rights}};
    doctor->check = "Certificate";
    const char *certificate = check_certificate(doctor);
    doctor->check = "Webhooks";
    check_configuration(doctor, &VALIDATING_WEBHOOKS, "pods.bursar.dev", certificate);
    check_configuration(doctor, &MUTATING_WEBHOOKS, "launchers.bursar.dev", certificate);
    for (size_t i = 0; doctor->source->remote && i < ARRAY_LEN(live); i++) {
        doctor->check = live[i].name;
        live[i].run(doctor);
    }
}
