#include "model/taint.h"

bool taint_repels(const struct taint *taint) {
    return str_eq(taint->effect, "NoSchedule") || str_eq(taint->effect, "NoExecute");
}

bool tolerations_match(struct tolerations tolerations, const struct taint *taint) {
    for (size_t i = 0; i < tolerations.count; i++) {
        const struct toleration *each = &tolerations.items[i];
        if ((!*each->effect || str_eq(each->effect, taint->effect)) && (!*each->key || str_eq(each->key, taint->key)) &&
            (each->exists || str_eq(each->value, taint->value)))
            return true;
    }
    return false;
}
