#include "cli/shared/flags.h"

#include "base/clock.h"
#include "base/strings.h"
#include "base/text.h"

const struct flag *flags_next(struct flag_cursor *cursor) {
    for (;;) {
        const struct flag *flag = cursor->next;
        if (!flag->name && !cursor->resume)
            return NULL;
        if (!flag->name) {
            *cursor = (struct flag_cursor){cursor->resume, NULL};
        } else if (flag->type == FLAG_TABLE) {
            *cursor = (struct flag_cursor){flag->value, flag + 1};
        } else {
            cursor->next++;
            return flag;
        }
    }
}

int flag_name_length(const struct flag *flag) {
    return (int)strcspn(flag->name, ",");
}

char flag_letter(const struct flag *flag) {
    const char *comma = strchr(flag->name, ',');
    return *(comma ? comma + 1 : "");
}

static bool is_choice(const char *choices, const char *text) {
    for (size_t length; *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        if (strlen(text) == length && strncmp(choices, text, length) == 0)
            return true;
    }
    return false;
}

static bool append(struct strings *list, const char *text, struct arena *arena, struct error *err) {
    return strings_add(list, text, arena) || error_no_memory(err);
}

static bool set_value(const struct flag *flag, const char *text, struct arena *arena, struct error *err) {
    const char *choices = flag->type == FLAG_BOOL ? "true|false" : flag->type == FLAG_CHOICE ? flag->value_name : NULL;
    if (choices && !is_choice(choices, text))
        return error_set(err, "want %s, got \"%.64s\"", choices, text);
    switch (flag->type) {
    case FLAG_BOOL:
        *(bool *)flag->value = str_eq(text, "true");
        return true;
    case FLAG_DURATION:
        return duration_parse(text, flag->value, err);
    case FLAG_LIST:
        return append(flag->value, text, arena, err);
    case FLAG_FORWARD:
        return append(flag->value, arena_printf(arena, "--%.*s=%s", flag_name_length(flag), flag->name, text), arena,
                      err);
    default:
        *(const char **)flag->value = text;
        return true;
    }
}

/* Sets *value to what the argument itself holds, or NULL. */
static const struct flag *find_flag(const struct flag *flags, const char *argument, const char **value,
                                    struct arena *arena, struct error *err) {
    bool is_long = argument[1] == '-';
    const char *end = is_long ? strchrnul(argument, '=') : argument + 2;
    *value = *end ? end + (*end == '=') : NULL;
    const char *written = str_or(arena_strndup(arena, argument, (size_t)(end - argument)), "--");
    struct nearest nearest = {.wanted = written + 2};
    struct flag_cursor cursor = {.next = flags};
    for (const struct flag *flag; (flag = flags_next(&cursor));) {
        const char *name = str_or(arena_strndup(arena, flag->name, (size_t)flag_name_length(flag)), "?");
        if (is_long ? str_eq(name, nearest.wanted) : flag_letter(flag) == argument[1])
            return flag;
        if (is_long)
            nearest_offer(&nearest, name);
    }
    if (nearest.best)
        error_set(err, "unknown flag %.66s; did you mean --%s?", written, nearest.best);
    else
        error_set(err, "unknown flag %.66s", written);
    return NULL;
}

static bool parse(const struct flag *flags, struct strings arguments, struct strings *operands, bool skips,
                  struct arena *arena, struct error *err) {
    bool flags_ended = false;
    for (size_t i = 0; i < arguments.count; i++) {
        const char *argument = arguments.items[i], *value;
        if (flags_ended || argument[0] != '-' || !argument[1]) {
            if (operands ? !append(operands, argument, arena, err) : !skips)
                return !operands && error_set(err, "unexpected argument \"%.64s\"", argument);
            continue;
        }
        flags_ended = str_eq(argument, "--");
        const struct flag *flag = flags_ended ? NULL : find_flag(flags, argument, &value, arena, skips ? NULL : err);
        if (arena->failed)
            return error_no_memory(err);
        if (!flag && (flags_ended || skips))
            continue;
        if (!flag)
            return false;
        if (!value && flag->value_name && i + 1 == arguments.count)
            return error_set(err, "%s needs a value", argument);
        if (!set_value(flag, value ? value : flag->value_name ? arguments.items[++i] : "true", arena, err))
            return error_wrap(err, "--%.*s", flag_name_length(flag), flag->name);
    }
    return true;
}

bool flags_parse(const struct flag *flags, struct strings arguments, struct strings *operands, struct arena *arena,
                 struct error *err) {
    return parse(flags, arguments, operands, false, arena, err);
}

bool flags_parse_known(const struct flag *flags, struct strings arguments, struct arena *arena, struct error *err) {
    return parse(flags, arguments, NULL, true, arena, err);
}

void flags_print_help(const struct flag *flags, FILE *out) {
    struct flag_cursor cursor = {.next = flags};
    for (const struct flag *flag; (flag = flags_next(&cursor));) {
        fputs("  ", out);
        if (flag_letter(flag))
            fprintf(out, "-%c, ", flag_letter(flag));
        fprintf(out, "--%.*s%s%s\n      %s\n", flag_name_length(flag), flag->name, flag->value_name ? " " : "",
                str_or(flag->value_name, ""), flag->help);
    }
}
