/* workload_makers.c: traces a pod, or a ResourceClaim that was made from a template, to what made it.
 * In a pattern for a name, * is one part between dashes and # is one that is a number. */
#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "codec/workload.h"
#include "model/names.h"

/* Kubernetes keeps so much of a generateName, and adds five characters. */
enum { GENERATED_KEPT = 58, GENERATED_MAX = 63 };

#define DIGITS "0123456789"

static uint64_t mark(const char *kind, const char *name, size_t length) {
    return text_digest(kind, strcspn(kind, "/")) * 31 + text_digest(name, length);
}

/* The length of a name without its last dashed part. */
static size_t stem(const char *name, size_t length) {
    const char *dash = memrchr(name, '-', length);
    return dash ? (size_t)(dash - name) : 0;
}

/* What controls the pod's controller, where Kubernetes' or KubeVirt's names tell. Otherwise, the pattern NAME-* or
 * NAME-# that the controller's name has. */
static uint64_t mark_above(const cJSON *pod, const char *kind, const char *name) {
    size_t length = strlen(name), cut = stem(name, length);
    bool numbered = cut && cut + 1 + strspn(name + cut + 1, DIGITS) == length;
    if (str_eq(kind, "ReplicaSet") && cut && str_eq(name + cut + 1, decode_label(pod, "pod-template-hash")))
        return mark("Deployment", name, cut);
    if (str_eq(kind, "VirtualMachineInstance"))
        return mark("VirtualMachine", name, length);
    if (str_eq(kind, "Job") && numbered && length - cut > 8) /* It is named after the minute of its run. */
        return mark("CronJob", name, cut);
    return cut ? mark(kind, name, cut) + (numbered ? '#' : '*') : 0;
}

static struct makers makers_under(const cJSON *pod, const char *kind, const char *name) {
    return (struct makers){.marks = {mark(kind, name, strlen(name)), mark_above(pod, kind, name)}};
}

/* A ReplicaSet has the label of its pods that mark_above reads. */
struct makers makers_through(const cJSON *workload) {
    return makers_under(workload, str_or(json_text(workload, "kind"), ""), decode_meta(workload).name);
}

struct makers workload_makers(const cJSON *object) {
    const cJSON *owner = decode_owner(object);
    const char *kind = json_text(owner, "kind"), *name = json_text(owner, "name");
    if (!kind || !name || !json_true(owner, "controller"))
        return (struct makers){0};
    if (str_eq(kind, "Pod"))
        return (struct makers){.pod = strlen(name) <= SUBDOMAIN_MAX ? name : NULL};
    const char *entry =
        str_eq(kind, "PodGroup") ? decode_annotation(object, "resource.kubernetes.io/pod-claim-name") : NULL;
    return entry ? makers_of_shared_claim(name, entry) : makers_under(object, kind, name);
}

struct makers makers_of_shared_claim(const char *pod_group, const char *entry) {
    return (struct makers){
        .marks = {mark("PodGroup", pod_group, strlen(pod_group)), mark("entry", entry, strlen(entry))}};
}

/* Where a name was `shortened`, any of the pattern's end may be missing. */
static bool fits(const char *pattern, size_t pattern_length, const char *name, size_t length, bool shortened) {
    const char *end = name + length, *pattern_end = pattern + pattern_length;
    for (; pattern != pattern_end && name != end; pattern++) {
        if (*pattern != '*' && *pattern != '#') {
            if (tolower((unsigned char)*pattern) != *name++)
                return false;
            continue;
        }
        for (; name != end && *name != '-'; name++)
            if (*pattern == '#' && !isdigit((unsigned char)*name))
                return false;
    }
    return length && name == end && (shortened || pattern == pattern_end);
}

/* An indexed Job shortens what comes before the index. */
static bool names_pod(const char *pattern, const char *pod) {
    size_t length = strlen(pod), pattern_length = strlen(pattern);
    if (length != GENERATED_MAX)
        return fits(pattern, pattern_length, pod, length, false);
    return str_ends(pattern, "-#-*")
               ? fits(pattern, pattern_length - strlen("-#-*"), pod, stem(pod, stem(pod, length)), true)
               : fits(pattern, pattern_length, pod, GENERATED_KEPT, true);
}

/* `child` is KIND/NAME. Only a Pod's name may have a pattern before its last part. */
static bool is_through(const char *child, struct makers makers) {
    const char *slash = strchr(child, '/');
    if (!slash || (makers.pod != NULL) != str_starts(child, "Pod/"))
        return false;
    const char *name = slash + 1;
    size_t length = strlen(name);
    if (makers.pod)
        return names_pod(name, makers.pod);
    if (str_ends(name, "-#") || str_ends(name, "-*")) {
        uint64_t above = mark(child, name, length - 2);
        return makers.marks[1] == above + '#' || makers.marks[1] == above + (unsigned char)name[length - 1];
    }
    return makers.marks[0] == mark(child, name, length) || makers.marks[1] == mark(child, name, length);
}

bool workload_made(const struct workload *workload, struct makers makers) {
    const struct workload_kind *kind = workload->kind;
    for (size_t i = 0; i < workload->children.count; i++)
        if (is_through(workload->children.items[i], makers))
            return true;
    if (!makers.pod) {
        uint64_t own = mark(kind->name, workload->name, strlen(workload->name));
        return makers.marks[0] == own || makers.marks[1] == own;
    }
    if (!kind->name_parts)
        return false;
    char pattern[SUBDOMAIN_MAX + sizeof "-*-#-*"];
    snprintf(pattern, sizeof pattern, "%.*s%s%s-*", SUBDOMAIN_MAX, workload->name, kind->name_parts > 1 ? "-*" : "",
             workload->group_count && workload->groups->indexed ? "-#" : "");
    return names_pod(pattern, makers.pod);
}
