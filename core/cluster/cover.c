#include "cluster/cover.h"

#include "cluster/gangs.h"
#include "cluster/private.h"
#include "cluster/vmis.h"

/* Soon enough for a second round before the review is turned away. */
enum { READ_AGAIN_MS = 500 };

/* An object that is gone or has changed confirms nothing: its event starts the next round. */
static void on_read(void *cluster, const struct call_request *request, const struct call_result *result) {
    const struct account *account =
        accounts_find(tenants_find(cluster, request->namespace), request->kind, request->name);
    if (!account || !account->object || !(account->group || account->gang))
        return;
    struct cover *cover = account->group ? &account->group->cover : &account->gang->cover;
    if (str_eq(request->about, rv_format(cover->round).text) && decode_meta(result->object).rv == account->object->rv)
        cover->unconfirmed--;
}

bool cover_is_confirmed(struct cluster *cluster, struct cover *cover, const struct account *first,
                        bool (*shared)(const struct account *account)) {
    uint64_t digest = 0; /* Of the versions that a round reads. */
    for (const struct account *account = first; account; account = account->group_next)
        if (shared(account))
            digest += uid_hash(account->object->uid) ^ uid_hash(rv_format(account->object->rv).text);
    rv_t version = ledger_state(cluster->ledger).version;
    if (!digest || (cover->digest == digest && !cover->unconfirmed && cover->ledger_version == version))
        return true;
    if (cover->digest == digest && cover->unconfirmed && cluster->now.ms < cover->retry_at_ms)
        return false;
    *cover = (struct cover){++cluster->cover_rounds, digest, version, .retry_at_ms = cluster->now.ms + READ_AGAIN_MS};
    for (const struct account *account = first; account; account = account->group_next) {
        if (!shared(account))
            continue;
        cover->unconfirmed++;
        client_send(cluster, &(struct call_request){"GET", account_kind(account), .namespace = account->tenant->name,
                                                    .name = account_name(account), .done = on_read, .caller = cluster,
                                                    .about = rv_format(cover->round).text});
    }
    return false;
}
