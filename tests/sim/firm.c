/* The formulas of guarantees, worked out by plain recursion, with none of the product's code. */
#include "tests/sim/sim.h"

bool waits_in(const struct view *view, enum team team) {
    EACH_UP (at, view, team) {
        const struct object *budget = budget_in(view, at);
        if (budget && budget->when_full)
            return budget->when_full == WHEN_FULL_WAIT;
    }
    return false;
}

bool is_preemptible_in(const struct view *view, enum team team, enum choice label) {
    EACH_UP (at, view, sim.lends && !label ? team : NOBODY) {
        const struct object *budget = budget_in(view, at);
        if (budget && budget->preemptible)
            return budget->preemptible == CHOICE_YES;
    }
    return label == CHOICE_YES;
}

bool is_under(const struct view *view, enum team team, enum team ancestor) {
    EACH_UP (at, view, team)
        if (at == ancestor)
            return true;
    return false;
}

static int counted(const struct use *use, enum team team, enum key key, enum formula formula) {
    return formula == FORMULA_GUARANTEED ? 0
                                         : use->of[team][key] - (formula == FORMULA_FIRM ? use->lent[team][key] : 0);
}

int formula_inside(const struct view *view, const struct use *use, enum team team, enum key key, enum formula formula) {
    int units = counted(use, team, key, formula);
    for (enum team child = team + 1; sim.lends && child < TEAMS; child++)
        if (parent_in(view, child) == team)
            units += formula_of(view, use, child, key, formula) - counted(use, child, key, formula);
    return units;
}

int formula_of(const struct view *view, const struct use *use, enum team team, enum key key, enum formula formula) {
    const struct object *budget = budget_in(view, team);
    bool counts = budget && key == sim.guaranteed_key && !(formula == FORMULA_UNLENT && waits_in(view, team));
    return (int)max64(counts ? budget->guaranteed : 0, formula_inside(view, use, team, key, formula));
}

struct use use_with(const struct view *view, struct use use, enum team team, struct price price, bool preemptible) {
    EACH_UP (at, view, team) {
        for (enum key key = 0; key < KEYS; key++) {
            use.of[at][key] += price_in(view, price, key);
            use.lent[at][key] += preemptible ? price_in(view, price, key) : 0;
        }
    }
    return use;
}

/* A limit is passed if the formula has risen from `before` to `after`, and is above it in `use`. */
static void check_formula(const struct view *view, const struct use *before, const struct use *after,
                          const struct use *use, enum formula formula) {
    for (enum team team = ORG; team < TEAMS; team++) {
        for (enum key key = 0; key < KEYS; key++) {
            int limit = limit_in(view, team, key);
            int units = limit == NO_LIMIT ? limit : formula_inside(view, use, team, key, formula);
            if (units > limit &&
                formula_inside(view, after, team, key, formula) > formula_inside(view, before, team, key, formula) &&
                units > formula_inside(view, &(struct use){0}, team, key, formula))
                fail("Q5", "%s come to %d of %s under %s, over its limit of %d",
                     formula == FORMULA_FIRM ? "firm work and guarantees"
                                             : "use and the guarantees of tenants that do not wait",
                     units, key_names[key], team_names[team], limit);
        }
    }
}

void check_guarantees_held(const struct view *view, const struct use *before, const struct use *after,
                           const struct use *use) {
    check_formula(view, before, after, use, FORMULA_FIRM);
    check_formula(view, before, after, use, FORMULA_UNLENT);
}

void check_guarantees(const struct view *view, const struct use *use) {
    check_formula(view, &(struct use){0}, use, use, FORMULA_FIRM);
    if (!sim.when_full_changed)
        check_formula(view, &(struct use){0}, use, use, FORMULA_UNLENT);
}
