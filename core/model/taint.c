#include "model/taint.h"

bool taint_repels(const struct taint *taint) {
    return str_eq(taint->effect, "NoSchedule") || str_eq(taint->effect, "NoExecute");
}

static bool value_matches(const struct toleration *toleration, const char *value) {
    if (toleration->comparison == MATCH_GT || toleration->comparison == MATCH_LT)
        return match_compares(toleration->comparison, value, toleration->value);
    return toleration->exists || str_eq(toleration->value, value);
}

bool tolerations_match(struct tolerations tolerations, const struct taint *taint) {
    for (size_t i = 0; i < tolerations.count; i++) {
        const struct toleration *each = &tolerations.items[i];
        if ((!*each->effect || str_eq(each->effect, taint->effect)) && (!*each->key || str_eq(each->key, taint->key)) &&
            value_matches(each, taint->value))
            return true;
    }
    return false;
}
