/* The targets that read one text, and the table of all. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_scan.h"
#include "base/quantity.h"
#include "cli/shared/manifests.h"
#include "codec/claim.h"
#include "engine/offline.h"
#include "model/key.h"
#include "net/endpoint.h"
#include "tests/fuzz/targets.h"

static void check_amount(int64_t milli) {
    const struct quantity_text forms[] = {quantity_format(milli), quantity_format_suffixed(milli, false),
                                          quantity_format_suffixed(milli, true)};
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        int64_t again = -1;
        REQUIRE(quantity_parse(forms[i].text, ROUND_NEVER, &again, NULL) && again == milli, "%s", forms[i].text);
    }
}

/* Also the other scalars: times, durations and resourceVersions. */
static void fuzz_quantity(const char *bytes, size_t length) {
    char *text = strndup(bytes, length), *end = NULL;
    struct error err;
    int64_t up = 0, down = 0, exact = 0, ms = 0, again = 0;
    bool has_up = quantity_parse(text, ROUND_UP, &up, &err), has_down = quantity_parse(text, ROUND_DOWN, &down, &err);
    bool is_exact = quantity_parse(text, ROUND_NEVER, &exact, &err);
    REQUIRE(has_up == has_down || down == INT64_MAX, "%s", text);
    REQUIRE(is_exact == (has_up && up == down) && (!is_exact || exact == up), "%s", text);
    double number = strtod(text, &end);
    if (has_up) {
        REQUIRE(down >= 0 && up >= down && up - down <= 1, "%s", text);
        REQUIRE(*end || fabs(number * MILLI - (double)up) <= 1 + (double)up * 1e-12, "%s is not %g", text, number);
        check_amount(up);
    }
    if (quantity_from_double(number, ROUND_UP, &up, &err))
        REQUIRE(fabs(number * MILLI - (double)up) <= 1 + (double)up * 1e-12, "%g", number);
    if (timestamp_parse(text, &ms) && ms >= 0 && ms < INT64_C(253402300800000))
        REQUIRE(timestamp_parse(timestamp_format_micro(ms).text, &again) && again == ms, "%s", text);
    REQUIRE(!duration_parse(text, &ms, &err) || ms >= 0, "%s", text);
    rv_t rv;
    REQUIRE(!rv_parse(text, &rv) || str_eq(rv_format(rv).text, text), "%s", text);
    free(text);
}

/* Also a line of facts, which is made of keys and amounts. */
static void fuzz_key(const char *bytes, size_t length) {
    char *text = strndup(bytes, length);
    struct error err;
    struct key key, again;
    if (key_parse(text, &key, &err))
        REQUIRE(key_parse(key.name, &again, &err) && again.type == key.type && str_eq(again.name, key.name) &&
                    strlen(key.name) <= strlen(text),
                "%s became %s", text, key.name);
    REQUIRE(!resource_is_guarded(text, settings_default().resource_prefixes) || strchr(text, '/'), "%s", text);

    struct arena arena = {0};
    struct buf first = {0}, second = {0};
    struct facts facts;
    if (facts_parse(text, &arena, &facts, &err)) {
        facts_format(&facts, 1 << 20, &first);
        REQUIRE(facts_parse(buf_text(&first), &arena, &facts, &err), "%s: %s", buf_text(&first), err.text);
        facts_format(&facts, 1 << 20, &second);
        REQUIRE(str_eq(buf_text(&first), buf_text(&second)), "%s became %s", buf_text(&first), buf_text(&second));
        buf_clear(&second);
        facts_format(&facts, first.length / 2, &second);
        REQUIRE(facts_parse(buf_text(&second), &arena, &facts, &err), "%s: %s", buf_text(&second), err.text);
    }
    buf_free(&first);
    buf_free(&second);
    arena_free(&arena);
    free(text);
}

static const char *written(struct references references, struct arena *arena) {
    struct buf out = {0};
    for (size_t i = 0; i < references.count; i++) {
        const struct reference *each = &references.items[i];
        REQUIRE(each->claim ? !each->class : each->class && each->count > 0, "entry %zu", i);
        buf_printf(&out, "%c{%s", i ? ',' : '[', each->claim ? "" : "\"claimTemplate\":{");
        json_put_member(&out, "claim", each->claim);
        json_put_member(&out, "className", each->class);
        if (each->class)
            json_put_integer(&out, "count", each->count);
        buf_puts(&out, each->claim ? "}" : "}}");
    }
    const char *text = arena_printf(arena, "%s]", buf_text(&out));
    buf_free(&out);
    return text;
}

static void fuzz_annotation(const char *bytes, size_t length) {
    struct arena arena = {0};
    char *text = strndup(bytes, length);
    struct references references = references_parse(text, &arena);
    REQUIRE(!references.error != !references.count && references.count <= MAX_REFERENCES, "%s", text);
    if (!references.error) {
        REQUIRE(json_count(json_parse(&arena, text, strlen(text), NULL)) == references.count, "%s", text);
        const char *first = written(references, &arena);
        /* Bytes that are not UTF-8 are all written alike, and names are cut. */
        if (strlen(text) <= SUBDOMAIN_MAX && !strstr(first, "\xef\xbf\xbd") && !strcasestr(first, "\\ufffd"))
            REQUIRE(str_eq(written(references_parse(first, &arena), &arena), first), "%s", first);
    }
    arena_free(&arena);
    free(text);
}

static bool same_tree(const cJSON *a, const cJSON *b) {
    if ((a->type & 0xff) != (b->type & 0xff) || (cJSON_IsString(a) && !str_eq(a->valuestring, b->valuestring)) ||
        (cJSON_IsNumber(a) && a->valuedouble != b->valuedouble))
        return false;
    for (a = a->child, b = b->child; a && b; a = a->next, b = b->next)
        if (!str_eq(a->string, b->string) || !same_tree(a, b))
            return false;
    return a == b;
}

static void check_scan(const char *bytes, size_t length, struct arena *arena) {
    struct json_scan scan = {bytes, bytes + length, .line = 1}, skip = scan;
    const cJSON *scanned = json_scan_tree(&scan, arena);
    json_scan_space(&skip);
    json_scan_pass(&skip, json_value_length(&skip));
    json_parse_pruned(arena, bytes, length, NULL);
    if (!scanned) {
        REQUIRE(scan.at == bytes, "a scan that fails has moved");
        return;
    }
    if (scanned->child)
        REQUIRE(skip.at == scan.at && skip.line == scan.line, "the two scans end in different places");
    cJSON *parsed = cJSON_ParseWithLength(bytes, (size_t)(scan.at - bytes));
    if (parsed && !scan.pruned && !memmem(bytes, length, "\\u0000", strlen("\\u0000")))
        REQUIRE(same_tree(scanned, parsed), "%s against %s", printed(scanned, arena), printed(parsed, arena));
    cJSON_Delete(parsed);
}

static bool on_manifest(void *arena, const struct manifest *manifest, struct error *err) {
    (void)err;
    REQUIRE(*manifest->kind && str_eq(json_text(manifest->object, "kind"), manifest->kind), "%s", manifest->kind);
    const struct manifest *kept = arena_size(arena) < 1 << 20 ? manifest_keep(manifest, NULL, arena) : manifest;
    REQUIRE(same_tree(kept->object, manifest->object) && manifest_keep(manifest, "vision", arena), "the copy");
    return arena_size(arena) < 1 << 20 || error_set(err, "enough");
}

static void fuzz_yaml(const char *bytes, size_t length) {
    struct arena arena = {0};
    struct error err;
    const struct yaml_document *document = NULL;
    check_scan(bytes, length, &arena);
    if (yaml_read(&arena, bytes, length, &document, &err)) {
        for (; document; document = document->next) {
            const char *text = printed(document->tree, &arena);
            const char *again = printed(strict_json(text, strlen(text), &arena), &arena);
            REQUIRE(document->line > 0 && str_eq(again, text), "%s became %s", text, again);
        }
    } else {
        REQUIRE(str_starts(err.text, "line "), "%s", err.text);
    }
    int file = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(write(file, bytes, length) == (ssize_t)length, "cannot write to memory");
    const char *path = arena_printf(&arena, "/proc/self/fd/%d", file);
    REQUIRE(manifests_read(path, on_manifest, &arena, &err) || str_starts(err.text, path), "%s", err.text);
    REQUIRE(manifests_search(path, "Pod", on_manifest, &arena, &err) || str_starts(err.text, path), "%s", err.text);
    close(file);
    arena_free(&arena);
}

/* While a kubeconfig is loaded no file is opened: each is made up from its name. */
#define KUBECONFIG "folder/kubeconfig"
static const char *config_bytes;
static size_t config_length;

bool __real_file_read(const char *path, size_t most, struct buf *out, struct error *err);
bool __wrap_file_read(const char *path, size_t most, struct buf *out, struct error *err);
bool __wrap_file_read(const char *path, size_t most, struct buf *out, struct error *err) {
    if (!config_bytes)
        return __real_file_read(path, most, out, err);
    if (str_eq(path, KUBECONFIG))
        buf_add(out, config_bytes, config_length);
    else if (str_ends(path, ".pem"))
        buf_puts(out, "-----BEGIN CERTIFICATE-----\n");
    else if (!str_ends(path, "empty"))
        return error_set(err, "%s: no such file", path);
    return true;
}

/* Plugins are run, and connections made, only by a client, and there is none. */
static void fuzz_kubeconfig(const char *bytes, size_t length) {
    struct kubeconfig config;
    struct endpoint endpoint = {0};
    struct error err = {""};
    config_bytes = bytes;
    config_length = length;
    if (kubeconfig_load(&config, &(struct kubeconfig_options){.path = KUBECONFIG}, &err)) {
        bool credentials = config.token || config.token_file || config.key || config.exec;
        REQUIRE(!credentials || str_starts(config.server, "https://"), "credentials in the clear: %s", config.server);
        REQUIRE(!config.exec ||
                    (config.exec->arguments.items[0] && !config.exec->arguments.items[config.exec->arguments.count]),
                "the plugin's arguments");
        if (endpoint_init(&endpoint, &config, &err))
            for (const struct curl_slist *header = endpoint.headers; header; header = header->next)
                REQUIRE(!strpbrk(header->data, "\r\n"), "%s", header->data);
        endpoint_free(&endpoint);
        kubeconfig_free(&config);
    } else {
        REQUIRE(*err.text, "no cause is given");
    }
    config_bytes = NULL;
}

static const char *verdict_on(struct offline *cluster, const cJSON *object, struct arena *arena) {
    struct verdict verdict = {0};
    struct error err;
    struct buf out = {0};
    REQUIRE(offline_submit(cluster, &(struct submission){.object = object, .dry_run = true}, &verdict, &err), "%s",
            err.text);
    admission_encode("r", &verdict, &out);
    strict_json(out.data, out.length, arena);
    const char *text = arena_strdup(arena, out.data);
    buf_free(&out);
    verdict_free(&verdict);
    return text;
}

/* A file's name, a line feed, and its text. It is asked about the first requests, twice each (P1 of policy.h). */
static void fuzz_policy(const char *bytes, size_t length) {
    struct arena arena = {0};
    struct settings settings = settings_default();
    struct error err = {""};
    char *source = arena_strndup(&arena, bytes, length), *name = strsep(&source, "\n");
    struct label file = {name, str_or(source, "")};
    clock_t started = clock();
    struct offline *cluster = offline_new(&settings, (struct labels){&file, 1}, INT64_C(1800000000000), &err);
    REQUIRE(cluster || *err.text, "no cause is given");
    for (const struct yaml_document *each = cluster_objects(); cluster && each; each = each->next) {
        enum kind kind = kind_named(json_text(each->tree, "kind"));
        if (kind == KIND_NAMESPACE || kind == KIND_BUDGET || kind == KIND_CLASS || kind == KIND_NODE)
            REQUIRE(offline_put(cluster, each->tree, &err), "%s", err.text);
    }
    const struct yaml_document *request = cluster_requests();
    for (int count = 0; cluster && count < 3; count++, request = request->next) {
        const cJSON *object = json_get(request->tree, "object");
        const char *first = verdict_on(cluster, object, &arena), *second = verdict_on(cluster, object, &arena);
        if (clock() - started > CLOCKS_PER_SEC / 25) /* The watchdog may have stopped it, and at any line. */
            break;
        REQUIRE(str_eq(first, second), "%s and then %s", first, second);
    }
    offline_free(cluster);
    arena_free(&arena);
}

const struct target targets[TARGET_COUNT] = {
    {"review", fuzz_review, review_seeds, true},
    {"stream", fuzz_stream, stream_seeds, true},
    {"quantity", .run = fuzz_quantity},
    {"key", .run = fuzz_key},
    {"annotation", fuzz_annotation, .json = true},
    {"yaml", .run = fuzz_yaml},
    {"kubeconfig", .run = fuzz_kubeconfig},
    {"policy", .run = fuzz_policy},
};

static void each_input(const char *folder, const struct target *target, input_fn *each) {
    char path[128];
    struct buf text = {0}, input = {0};
    struct error err;
    snprintf(path, sizeof path, "tests/fuzz/%s/%s.txt", folder, target->name);
    REQUIRE(file_read(path, 1 << 20, &text, &err), "%s", err.text);
    for (const char *at = buf_text(&text); *at;) {
        if (str_starts(at, "\n%%\n")) {
            char *exact = memcpy(malloc(input.length + !input.length), buf_text(&input), input.length);
            each(exact, input.length);
            free(exact);
            buf_clear(&input);
            at += 4;
        } else if (str_starts(at, "%%") && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3])) {
            buf_putc(&input, (char)strtol((char[]){at[2], at[3], '\0'}, NULL, 16));
            at += 4;
        } else {
            buf_putc(&input, *at++);
        }
    }
    REQUIRE(!input.length, "%s does not end in a line %%%%", path);
    buf_free(&text);
    buf_free(&input);
}

void target_each_seed(const struct target *target, input_fn *each) {
    each_input("seeds", target, each);
    if (target->make_seeds)
        target->make_seeds(each);
}

void target_each_kept(const struct target *target, input_fn *each) {
    each_input("corpus", target, each);
}
