#include "budget/people.h"

const struct person *people_find(const struct person *people, const char *user) {
    static const struct person nobody;
    struct person *person = NULL;
    if (user)
        HASH_FIND_STR(people, user, person);
    return person ? person : &nobody;
}

static void free_person(struct person *person) {
    tally_free(&person->own);
    tally_free(&person->used);
    free(person);
}

static struct person *get_person(struct person **people, const char *user) {
    struct person *person = NULL;
    HASH_FIND_STR(*people, user, person);
    if (!person)
        HASH_ADD_NEW(*people, name, user, person);
    return person;
}

bool people_add(struct person **people, const char *user, bool own, const struct tally *change, int times) {
    struct person *person = get_person(people, user);
    bool ok = person && (!own || tally_merge(&person->own, change, times)) && tally_merge(&person->used, change, times);
    if (person && !person->own.count && !person->used.count) {
        HASH_DEL(*people, person);
        free_person(person);
    }
    return ok;
}

void people_free(struct person **people) {
    HASH_FREE_ALL(*people, free_person);
}

bool people_charge(struct branch *tenant, const char *user, const struct tally *change) {
    bool ok = true;
    TREE_EACH_UP (at, change->count ? tenant : NULL)
        ok &= people_add(&at->people, user, at == tenant, change, 1);
    return ok;
}

bool people_add_upwards(struct branch *tenant, int sign) {
    bool ok = true;
    for (const struct person *person = tenant->people; person; person = person->hh.next)
        TREE_EACH_UP (at, person->own.count ? tenant : NULL)
            ok &= people_add(&at->people, person->name, false, &person->own, sign);
    return ok;
}

struct branch *people_counted_by(struct branch *tenant) {
    TREE_EACH_UP (at, tenant)
        if (at->per_user.given)
            return at;
    return NULL;
}

struct scope scope_of(const struct branch *tenant, const char *user) {
    if (!user)
        return (struct scope){tenant->bounds, tenant->bound_count, &tenant->used, &tenant->hours, tenant->hours_bounds};
    size_t count = tenant->per_user.limits.count;
    return (struct scope){tenant->user_bounds, count, &people_find(tenant->people, count ? user : NULL)->used,
                          &tenant->per_user.hours, tenant->user_hours_bounds};
}

struct portion *portions_add(struct portion **list, const char *user) {
    size_t size = strlen(user) + 1;
    struct portion *portion = calloc(1, sizeof *portion + size);
    if (!portion)
        return NULL;
    memcpy(portion->user, user, size);
    LL_PREPEND(*list, portion);
    return portion;
}

const struct tally *portions_find(const struct portion *list, const char *user) {
    while (list && !str_eq(list->user, user))
        list = list->next;
    return list ? &list->charge : NULL;
}

void portions_free(struct portion **list) {
    for (struct portion *portion; (portion = *list); free(portion)) {
        *list = portion->next;
        tally_free(&portion->charge);
    }
}
