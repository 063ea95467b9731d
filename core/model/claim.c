#include "model/claim.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>

const char *phase_name(enum phase phase) {
    static const char *const names[PHASE_COUNT] = {"Pending", "Bound", "Attached", "Lost"};
    return names[phase];
}

const char *waiting_name(enum waiting waiting) {
    static const char *const names[WAITING_COUNT] = {
        NULL,           "Disabled",       "ClaimMissing", "ClaimTaken",        "NameTaken",          "ClassNotFound",
        "ClassDeleted", "ClassUnusable",  "NotEntitled",  "InvalidReferences", "BudgetsUnavailable", "Budget",
        "NodeLost",     "Cordoned",       "Queued",       "NodeRejected",      "NodeAffinity",       "Displaced",
        "Capacity",     "ReleaseRefused",
    };
    return names[waiting];
}

size_t references_find(struct references references, const char *claim) {
    size_t entry = 0;
    while (entry < references.count && !str_eq(references.items[entry].claim, claim))
        entry++;
    return entry;
}

struct claim_name template_claim_name(const char *vmi, size_t entry) {
    struct claim_name name;
    if (snprintf(name.text, sizeof name.text, "%s-gpu-%zu", vmi, entry) <= SUBDOMAIN_MAX)
        return name;
    unsigned char sum[SHA256_DIGEST_LENGTH] = {0};
    SHA256((const unsigned char *)vmi, strlen(vmi), sum);
    char tail[48];
    size_t tail_length = (size_t)snprintf(tail, sizeof tail, "-%02x%02x%02x%02x%02x-gpu-%zu", sum[0], sum[1], sum[2],
                                          sum[3], sum[4], entry);
    size_t head = SUBDOMAIN_MAX - tail_length;
    while (head && strchr("-.", vmi[head - 1]))
        head--;
    memcpy(name.text + head, tail, tail_length + 1);
    return name;
}

struct claim_name reference_gpu_name(size_t entry, int64_t unit) {
    struct claim_name name;
    snprintf(name.text, sizeof name.text, "gpuclaim-%zu-%" PRId64, entry, unit);
    return name;
}
