#include "model/facts.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "base/strings.h"

static struct amounts *new_request(struct facts *facts, struct arena *arena) {
    struct amounts *requests = ARENA_GROW(arena, facts->requests, facts->request_count);
    if (!requests)
        return NULL;
    facts->requests = requests;
    requests[facts->request_count] = (struct amounts){0};
    return &requests[facts->request_count++];
}

static bool is_proportional(struct amounts a, struct amounts b) {
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++)
        same = str_eq(a.items[i].name, b.items[i].name) &&
               (__int128)a.items[i].milli * b.items[0].milli == (__int128)b.items[i].milli * a.items[0].milli;
    return same;
}

void facts_add_request(struct facts *facts, struct amounts alternatives, struct arena *arena) {
    for (size_t i = 0; i < facts->request_count && i < AMOUNTS_MAX; i++) {
        struct amounts earlier = facts->requests[i];
        if (!is_proportional(earlier, alternatives))
            continue;
        for (size_t j = 0; j < earlier.count; j++)
            earlier.items[j].milli = quantity_add(earlier.items[j].milli, alternatives.items[j].milli);
        return;
    }
    struct amounts *request = new_request(facts, arena);
    if (request)
        *request = alternatives;
}

static bool is_plain(char c) {
    return c > ' ' && c < 0x7f && c != '%' && c != '=' && c != ',' && c != ':' && c != '@';
}

void facts_escape(struct buf *out, const char *word) {
    while (*word) {
        const char *plain = word;
        while (is_plain(*word))
            word++;
        buf_add(out, plain, (size_t)(word - plain));
        if (*word)
            buf_printf(out, "%%%02X", (unsigned char)*word++);
    }
}

bool facts_unescape(char *word) {
    char *out = word = strchrnul(word, '%');
    for (; *word; word++, out++) {
        *out = *word;
        if (*word != '%')
            continue;
        if (!isxdigit((unsigned char)word[1]) || !isxdigit((unsigned char)word[2]))
            return false;
        *out = (char)strtol((const char[]){word[1], word[2], '\0'}, NULL, 16);
        if (!*out)
            return false;
        word += 2;
    }
    *out = '\0';
    return true;
}

struct user_name facts_user(const char *text) {
    struct user_name user = {""};
    const char *field = strstr(text, "@user="), *name = field ? field + strlen("@user=") : "";
    memcpy(user.text, name, (size_t)min64((int64_t)strcspn(name, " "), USER_MAX));
    facts_unescape(user.text);
    return user;
}

static void format_pair(struct buf *out, const char *prefix, const char *key, const char *value) {
    if (!value)
        return;
    buf_puts(out, prefix);
    facts_escape(out, key);
    buf_putc(out, '=');
    facts_escape(out, value);
}

/* Leaves out each requirement that takes more than `longest` bytes. Returns whether any is left. */
static bool format_term(const struct term *term, size_t index, size_t longest, bool *abridged, struct buf *out) {
    size_t start = out->length;
    for (size_t i = 0; i < term->count; i++) {
        const struct requirement *requirement = &term->items[i];
        size_t before = out->length;
        if (requirement->on_name)
            continue;
        buf_printf(out, " @term%zu:", index);
        facts_escape(out, requirement->key);
        buf_printf(out, ":%s=", match_name(requirement->match));
        for (size_t j = 0; j < requirement->values.count && out->length - before <= longest; j++) {
            buf_puts(out, j ? "," : "");
            facts_escape(out, requirement->values.items[j]);
        }
        if (out->length - before > longest) {
            buf_truncate(out, before);
            *abridged = true;
        }
    }
    return out->length > start;
}

/* A term with nothing left to say of labels excludes no class, and then neither do the terms together. */
static void format_terms(const struct affinity *affinity, size_t longest, bool *abridged, struct buf *out) {
    size_t start = out->length;
    for (size_t i = 0; i < affinity->term_count; i++) {
        if (affinity->terms[i].count && !format_term(&affinity->terms[i], i, longest, abridged, out)) {
            buf_truncate(out, start);
            return;
        }
    }
}

static void format_requests(const struct facts *facts, size_t start, struct buf *out) {
    for (size_t i = 0; i < facts->request_count; i++) {
        char prefix[40];
        snprintf(prefix, sizeof prefix, " @request%zu:", i);
        for (const struct amount *each = facts->requests[i].items;
             each != facts->requests[i].items + facts->requests[i].count; each++)
            format_pair(out, prefix + (out->length == start), each->name, quantity_format(each->milli).text);
    }
}

void facts_format(const struct facts *facts, size_t most, struct buf *out) {
    static const size_t longest[] = {1024, 256, 96, 0};
    size_t start = out->length;
    for (size_t i = 0; i < facts->amounts.count; i++)
        format_pair(out, i ? " " : "", facts->amounts.items[i].name,
                    quantity_format(facts->amounts.items[i].milli).text);
    if (facts->class)
        format_pair(out, facts->amounts.count ? " @claim:" : "@claim:", facts->class,
                    quantity_format(facts->count).text);
    format_requests(facts, start, out);
    format_pair(out, " @", "preemptible", !facts->preemptible ? NULL : facts->preemptible == CHOICE_YES ? "1" : "0");
    format_pair(out, " @", "user", facts->user);
    format_pair(out, " @", "claims", facts->paid_claims);
    format_pair(out, " @", "gang", facts->gang);
    format_pair(out, " @", "room", facts->room);
    format_pair(out, " @", "fence", facts->fenced ? "1" : NULL);
    size_t after_amounts = out->length;
    format_pair(out, " @", "vmi", facts->vmi);
    format_pair(out, " @", "vminame", facts->vmi_name);
    format_pair(out, " @", "node", facts->node);
    format_pair(out, " @", "dra", facts->through_dra ? "1" : NULL);
    format_pair(out, " @", "fraction", facts->fraction ? quantity_format(facts->fraction_memory).text : NULL);
    size_t after_node = out->length;
    for (size_t i = 0; i < facts->affinity.selector.count; i++)
        format_pair(out, " @select:", facts->affinity.selector.items[i].key, facts->affinity.selector.items[i].value);
    size_t after_selector = out->length;
    for (size_t i = 0; i < ARRAY_LEN(longest); i++) {
        bool abridged = facts->abridged;
        buf_truncate(out, after_selector);
        format_terms(&facts->affinity, longest[i], &abridged, out);
        buf_puts(out, abridged ? " @*" : "");
        if (out->length - start <= most)
            return;
    }
    buf_truncate(out, after_node - start + strlen(" @*") <= most ? after_node : after_amounts);
    buf_puts(out, " @*");
}

struct parser {
    struct arena *arena;
    struct facts *facts;
    const char *term_name;    /* Of the last term; a term's requirements are written together. */
    const char *request_name; /* Likewise. */
};

static bool parse_amount(struct parser *parser, struct amounts *amounts, char *name, const char *value) {
    struct amount *amount = NULL;
    if (facts_unescape(name) && amounts->count < AMOUNTS_MAX)
        amount = amounts_slot(amounts, name, parser->arena);
    if (!amount || quantity_parse(value, ROUND_UP, &amount->milli, NULL))
        return amount != NULL;
    amount->milli = INT64_MAX; /* What a sum that overflowed is written as. */
    return str_eq(value, quantity_format(INT64_MAX).text);
}

static bool parse_alternative(struct parser *parser, const char *request_name, char *class, const char *count) {
    struct facts *facts = parser->facts;
    if (!class || (!str_eq(request_name, parser->request_name) && !new_request(facts, parser->arena)))
        return false;
    parser->request_name = request_name;
    return parse_amount(parser, &facts->requests[facts->request_count - 1], class, count);
}

static bool parse_select(struct parser *parser, char *key, char *value) {
    struct labels *selector = &parser->facts->affinity.selector;
    struct label *items = ARENA_GROW(parser->arena, selector->items, selector->count);
    if (!items || !key || !facts_unescape(key) || !facts_unescape(value))
        return false;
    selector->items = items;
    items[selector->count++] = (struct label){key, value};
    return true;
}

static bool parse_requirement(struct parser *parser, const char *term_name, char *rest, char *values) {
    struct affinity *affinity = &parser->facts->affinity;
    if (!str_eq(term_name, parser->term_name)) {
        struct term *terms = ARENA_GROW(parser->arena, affinity->terms, affinity->term_count);
        if (!terms)
            return false;
        affinity->terms = terms;
        terms[affinity->term_count++] = (struct term){0};
        parser->term_name = term_name;
    }
    char *key = strsep(&rest, ":");
    struct requirement requirement = {.key = key, .match = match_parse(rest)};
    if (!rest || !facts_unescape(key))
        return false;
    for (char *value; (value = strsep(&values, ","));)
        if (!facts_unescape(value) || !strings_add(&requirement.values, value, parser->arena))
            return false;
    struct term *term = &affinity->terms[affinity->term_count - 1];
    term->items = ARENA_GROW(parser->arena, term->items, term->count);
    if (term->items)
        term->items[term->count++] = requirement;
    return term->items != NULL;
}

static bool parse_field(struct parser *parser, char *field) {
    if (str_eq(field, "@*"))
        return parser->facts->abridged = true;
    char *value = field, *rest = strsep(&value, "=");
    if (!value)
        return false;
    if (*field != '@')
        return parse_amount(parser, &parser->facts->amounts, field, value);
    const char *name = strsep(&rest, ":");
    struct facts *facts = parser->facts;
    const char **word = str_eq(name, "@node")      ? &facts->node
                        : str_eq(name, "@vmi")     ? &facts->vmi
                        : str_eq(name, "@vminame") ? &facts->vmi_name
                        : str_eq(name, "@claims")  ? &facts->paid_claims
                        : str_eq(name, "@user")    ? &facts->user
                        : str_eq(name, "@gang")    ? &facts->gang
                        : str_eq(name, "@room")    ? &facts->room
                                                   : NULL;
    if (word) {
        *word = value;
        return facts_unescape(value);
    }
    if (str_eq(name, "@claim")) {
        facts->class = rest;
        return rest && facts_unescape(rest) && quantity_parse(value, ROUND_UP, &facts->count, NULL);
    }
    if (str_eq(name, "@preemptible")) {
        facts->preemptible = str_eq(value, "1") ? CHOICE_YES : CHOICE_NO;
        return true;
    }
    if (str_eq(name, "@fence"))
        return facts->fenced = true;
    if (str_eq(name, "@dra"))
        return facts->through_dra = true;
    if (str_eq(name, "@fraction"))
        return facts->fraction = quantity_parse(value, ROUND_UP, &facts->fraction_memory, NULL);
    if (str_starts(name, "@request"))
        return parse_alternative(parser, name, rest, value);
    if (str_eq(name, "@select"))
        return parse_select(parser, rest, value);
    return !str_starts(name, "@term") || parse_requirement(parser, name, rest, value);
}

bool facts_parse(const char *text, struct arena *arena, struct facts *facts, struct error *err) {
    *facts = (struct facts){0};
    struct parser parser = {.arena = arena, .facts = facts};
    char *rest = arena_strdup(arena, text);
    for (char *field; (field = strsep(&rest, " "));)
        if (*field && !parse_field(&parser, field) && !arena->failed)
            return error_set(err, "malformed facts \"%.200s\"", text);
    if (arena->failed)
        return error_no_memory(err);
    labels_sort(&facts->affinity.selector);
    return true;
}
