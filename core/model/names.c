#include "model/names.h"

#define LOWER_OR_DIGIT "abcdefghijklmnopqrstuvwxyz0123456789"
#define ALPHANUMERIC LOWER_OR_DIGIT "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The end of the word at `text`: a run of `inner` that starts and ends with one of `outer`. NULL if there is none. */
static const char *skip_word(const char *text, const char *outer, const char *inner) {
    size_t length = strspn(text, inner);
    return length && strchr(outer, text[0]) && strchr(outer, text[length - 1]) ? text + length : NULL;
}

static const char *skip_subdomain(const char *text) {
    const char *end = skip_word(text, LOWER_OR_DIGIT, LOWER_OR_DIGIT "-");
    while (end && *end == '.')
        end = skip_word(end + 1, LOWER_OR_DIGIT, LOWER_OR_DIGIT "-");
    return end && end - text <= SUBDOMAIN_MAX ? end : NULL;
}

bool name_is_label(const char *name) {
    return name_is_subdomain(name) && !strchr(name, '.') && strlen(name) <= LABEL_MAX;
}

bool name_is_subdomain(const char *name) {
    const char *end = name ? skip_subdomain(name) : NULL;
    return end && !*end;
}

bool name_is_resource(const char *name) {
    const char *slash = name ? skip_subdomain(name) : NULL;
    const char *end = slash && *slash == '/' ? skip_word(slash + 1, ALPHANUMERIC, ALPHANUMERIC "-_.") : NULL;
    return end && !*end && end - slash - 1 <= LABEL_MAX;
}
