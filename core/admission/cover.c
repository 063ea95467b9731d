#include "admission/cover.h"

#include <inttypes.h>
#include <stdio.h>

#include "admission/private.h"
#include "base/text.h"
#include "cluster/client.h"

/* Soon enough for a second round before the review is turned away. */
enum { READ_AGAIN_MS = 500 };

struct round_name {
    char text[24];
};

static struct round_name round_name(const struct cover *cover) {
    struct round_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, cover->round);
    return name;
}

static bool is_shared(const struct account *account) {
    return account->vmi_hash && account->object && account->object->charged;
}

static bool has_cover(const struct vmi_group *group, uint64_t vmi_hash) {
    for (const struct account *account = group->accounts; account; account = account->group_next)
        if (is_shared(account) && account->vmi_hash == vmi_hash)
            return true;
    return false;
}

/* Of the versions that a round reads. */
static uint64_t digest_of(const struct vmi_group *group) {
    uint64_t digest = 0;
    for (const struct account *account = group->accounts; account; account = account->group_next) {
        if (!is_shared(account))
            continue;
        struct rv_text version = rv_format(account->object->rv);
        digest += text_digest(account->object->uid, strlen(account->object->uid)) ^
                  text_digest(version.text, strlen(version.text));
    }
    return digest;
}

/* An object that is gone or has changed confirms nothing: its event starts the next round. */
static void on_read(void *caller, const struct call_request *request, const struct call_result *result) {
    struct admission *admission = caller;
    const struct account *account =
        accounts_find(tenants_find(admission->cluster, request->namespace), request->kind, request->name);
    struct cover *cover = account && account->object && account->group ? &account->group->cover : NULL;
    if (cover && str_eq(request->about, round_name(cover).text) &&
        decode_meta(result->object).rv == account->object->rv)
        cover->unconfirmed--;
}

/* A group has one round at a time, so that serves every VMI of its name. */
static void send_reads(struct admission *admission, struct vmi_group *group) {
    struct round_name round = round_name(&group->cover);
    for (const struct account *account = group->accounts; account; account = account->group_next) {
        if (!is_shared(account))
            continue;
        group->cover.unconfirmed++;
        client_send(admission->cluster,
                    &(struct call_request){"GET", account_kind(account), .namespace = group->tenant->name,
                                           .name = account_name(account), .done = on_read, .caller = admission,
                                           .about = round.text});
    }
}

bool cover_is_confirmed(struct admission *admission, const struct tenant *tenant, const struct facts *launcher) {
    struct vmi_group *group = vmi_groups_find(tenant, launcher->vmi_name);
    if (!group || !has_cover(group, uid_hash(launcher->vmi)))
        return true;
    uint64_t digest = digest_of(group);
    struct cover *cover = &group->cover;
    rv_t version = ledger_state(cluster_ledger(admission->cluster)).version;
    if (cover->digest == digest && !cover->unconfirmed && cover->ledger_version == version)
        return true;
    if (cover->digest != digest || !cover->unconfirmed || cluster_now(admission->cluster).ms >= cover->retry_at_ms) {
        *cover = (struct cover){++admission->cover_rounds, digest, version,
                                .retry_at_ms = cluster_now(admission->cluster).ms + READ_AGAIN_MS};
        send_reads(admission, group);
    }
    return false;
}
