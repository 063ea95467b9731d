#include "model/device_selector.h"

static void skip_space(const char **at) {
    *at += strspn(*at, " \t\r\n\f");
}

static bool take(const char **at, const char *token) {
    skip_space(at);
    size_t length = strlen(token);
    if (!str_starts(*at, token) || identifier_length(*at) != identifier_length(token))
        return false;
    *at += length;
    return true;
}

static const char *take_identifier(const char **at, struct arena *arena) {
    skip_space(at);
    const char *start = *at;
    *at += identifier_length(start);
    return *at == start ? NULL : arena_strndup(arena, start, (size_t)(*at - start));
}

static const char *take_string(const char **at, struct arena *arena) {
    skip_space(at);
    char quote = **at;
    if (quote != '"' && quote != '\'')
        return NULL;
    const char *start = *at + 1;
    size_t length = strcspn(start, (const char[]){quote, '\\', '\r', '\n', '\0'});
    if (start[length] != quote)
        return NULL;
    *at = start + length + 1;
    return arena_strndup(arena, start, length);
}

static const char *take_attribute(const char **at, struct arena *arena) {
    const char *domain = take(at, "attributes") && take(at, "[") ? take_string(at, arena) : NULL;
    const char *name = domain && take(at, "]") && take(at, ".") ? take_identifier(at, arena) : NULL;
    return name ? arena_printf(arena, "%s/%s", domain, name) : NULL;
}

static bool take_term(const char **at, struct arena *arena, struct device_term *term) {
    *term = (struct device_term){0};
    if (!take(at, "device") || !take(at, "."))
        return false;
    if (!take(at, "driver")) {
        term->attribute = take_attribute(at, arena);
        if (!term->attribute)
            return false;
    }
    term->value = take(at, "==") ? take_string(at, arena) : NULL;
    return term->value != NULL;
}

bool device_selector_add(struct device_selector *selector, const char *expression, struct arena *arena) {
    const char *at = str_or(expression, "");
    size_t before = selector->count;
    for (struct device_term term; take_term(&at, arena, &term) && (take(&at, "&&") || !*at);) {
        struct device_term *terms = ARENA_GROW(arena, selector->terms, selector->count);
        if (!terms)
            return false;
        selector->terms = terms;
        terms[selector->count++] = term;
        if (!*at)
            return at[-1] != '&';
    }
    if (strpbrk(at, "|?")) /* These bind less tightly than &&, so the terms so far need not hold. */
        selector->count = before;
    return false;
}

bool device_selector_implies(const struct device_selector *narrow, const struct device_selector *wide) {
    bool found = true;
    for (size_t i = 0; found && i < wide->count; i++) {
        found = false;
        for (size_t j = 0; !found && j < narrow->count; j++)
            found = str_eq(narrow->terms[j].value, wide->terms[i].value) &&
                    str_eq(str_or(narrow->terms[j].attribute, ""), str_or(wide->terms[i].attribute, ""));
    }
    return found;
}

bool device_selector_matches(const struct device_selector *selector, const char *driver, const struct device *device) {
    for (size_t i = 0; i < selector->count; i++) {
        const struct device_term *term = &selector->terms[i];
        if (!str_eq(term->attribute ? device_attribute(device, driver, term->attribute) : driver, term->value))
            return false;
    }
    return true;
}
