#include "cli/flags.h"

#include "base/clock.h"
#include "base/text.h"

static bool is_choice(const char *choices, const char *text) {
    for (size_t length; *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        if (strlen(text) == length && strncmp(choices, text, length) == 0)
            return true;
    }
    return false;
}

static bool set_value(const struct flag *flag, const char *text, struct arena *arena, struct error *err) {
    const char *choices = flag->type == FLAG_BOOL ? "true|false" : flag->type == FLAG_CHOICE ? flag->value_name : NULL;
    if (choices && !is_choice(choices, text))
        return error_set(err, "want %s, got \"%.64s\"", choices, text);
    struct strings *list = flag->value;
    switch (flag->type) {
    case FLAG_TEXT:
    case FLAG_CHOICE:
        *(const char **)flag->value = text;
        break;
    case FLAG_BOOL:
        *(bool *)flag->value = str_eq(text, "true");
        break;
    case FLAG_DURATION:
        return duration_parse(text, flag->value, err);
    case FLAG_LIST:
        list->items = ARENA_GROW(arena, list->items, list->count);
        if (!list->items)
            return error_no_memory(err);
        list->items[list->count++] = text;
        break;
    }
    return true;
}

static const struct flag *find_flag(const struct flag *flags, const char *name, struct error *err) {
    struct nearest nearest = {.wanted = name};
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (str_eq(flag->name, name))
            return flag;
        nearest_offer(&nearest, flag->name);
    }
    if (nearest.best)
        error_set(err, "unknown flag --%.64s; did you mean --%s?", name, nearest.best);
    else
        error_set(err, "unknown flag --%.64s", name);
    return NULL;
}

bool flags_parse(const struct flag *flags, int count, char **arguments, struct arena *arena, struct error *err) {
    for (int i = 0; i < count; i++) {
        if (!str_starts(arguments[i], "--"))
            return error_set(err, "unexpected argument \"%.64s\"", arguments[i]);
        const char *equals = strchrnul(arguments[i], '=');
        const char *name = arena_strndup(arena, arguments[i] + 2, (size_t)(equals - arguments[i] - 2));
        if (!name)
            return error_no_memory(err);
        const struct flag *flag = find_flag(flags, name, err);
        if (!flag)
            return false;
        if (!*equals && flag->type != FLAG_BOOL && i + 1 == count)
            return error_set(err, "--%s needs a value", name);
        if (!set_value(flag, *equals ? equals + 1 : flag->type == FLAG_BOOL ? "true" : arguments[++i], arena, err))
            return error_wrap(err, "--%s", name);
    }
    return true;
}

void flags_print_help(const struct flag *flags, FILE *out) {
    for (const struct flag *flag = flags; flag->name; flag++)
        fprintf(out, "  --%s%s%s\n      %s\n", flag->name, flag->value_name ? " " : "", str_or(flag->value_name, ""),
                flag->help);
}
