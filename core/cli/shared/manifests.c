#include "cli/shared/manifests.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json_scan.h"
#include "codec/yaml.h"

enum {
    WHOLE_BYTES = 1 << 20, /* JSON up to this size is checked before any of it is passed on. */
    BLOCK = 64 << 10,
    MAX_DOCUMENT = 256 << 20,
    MAX_PIPED_GIB = 8,
    MAX_PIPES = 16,
};

struct reader {
    const char *word, *file;
    manifest_fn *each;
    void *context;
    struct error *err;

    int descriptor, failure; /* The latter is an errno. */
    size_t size, offset;     /* The file's, and that of the window's end. */
    char *window;
    size_t capacity;
    struct json_scan scan; /* Of the window. */
};

struct place {
    size_t offset, line;
};

static size_t ahead(const struct reader *reader) {
    return (size_t)(reader->scan.end - reader->scan.at);
}

static struct place tell(const struct reader *reader) {
    return (struct place){reader->offset - ahead(reader), reader->scan.line};
}

static void seek(struct reader *reader, struct place place) {
    reader->offset = place.offset;
    reader->scan = (struct json_scan){reader->window, reader->window, .line = place.line};
}

/* Moves the window to start at the scan, and widens it if that would gain little. False if it has no more to show. */
static bool read_more(struct reader *reader) {
    if (reader->offset >= reader->size || reader->failure)
        return false;
    struct place place = tell(reader);
    size_t had = ahead(reader), capacity = (size_t)max64((int64_t)reader->capacity, 2 * (int64_t)had + BLOCK);
    char *window = realloc(reader->window, capacity);
    ssize_t length = window ? pread(reader->descriptor, window, capacity, (off_t)place.offset) : -1;
    reader->failure = length < 0 ? errno : 0;
    if (!window)
        return false;
    reader->window = window;
    reader->capacity = capacity;
    seek(reader, (struct place){place.offset + (size_t)max64(length, 0), place.line});
    reader->scan.end += max64(length, 0);
    return ahead(reader) > had;
}

/* Passes white space. False at the end of the file. */
static bool has_more(struct reader *reader) {
    do
        json_scan_space(&reader->scan);
    while (!ahead(reader) && read_more(reader));
    return ahead(reader);
}

static bool take(struct reader *reader, char wanted) {
    bool there = has_more(reader) && *reader->scan.at == wanted;
    reader->scan.at += there;
    return there;
}

/* Brings the next JSON value into the window, and gives its length. 0 if it has no end within about `most` bytes. */
static size_t measure(struct reader *reader, size_t most) {
    size_t length = 0;
    while (has_more(reader) && !(length = json_value_length(&reader->scan)) && ahead(reader) < most &&
           read_more(reader))
        continue;
    return length;
}

static const cJSON *next_value(struct reader *reader, struct arena *arena) {
    size_t length = measure(reader, MAX_DOCUMENT);
    const cJSON *value = json_parse_pruned(arena, reader->scan.at, length, NULL);
    json_scan_pass(&reader->scan, length);
    return value;
}

static bool failed_call(const struct reader *reader) {
    return error_set(reader->err, "%s: %s", reader->file, strerror(errno));
}

/* What the items of a list inherit. */
static struct manifest item_of(const char *kind, const char *api_version, struct arena *arena) {
    size_t length = kind && str_ends(kind, "List") ? strlen(kind) - strlen("List") : 0;
    return (struct manifest){.kind = length ? arena_strndup(arena, kind, length) : NULL,
                             .api_version = length ? api_version : NULL};
}

static bool emit(const struct reader *reader, struct manifest manifest, struct arena *arena) {
    const char *kind = json_text(manifest.object, "kind");
    const cJSON *items = json_get(manifest.object, "items"), *item;
    manifest.file = reader->file;
    if (!cJSON_IsArray(items) && !str_eq(kind, "List") && !(items && kind && str_ends(kind, "List")))
        return manifest_emit(manifest, arena, reader->each, reader->context, reader->err) ||
               error_wrap(reader->err, "%s:%zu", reader->file, manifest.line);
    if (items && !cJSON_IsArray(items) && !cJSON_IsNull(items))
        return error_set(reader->err, "%s:%zu: items is not a list", reader->file, manifest.line);
    struct manifest next = item_of(kind, json_text(manifest.object, "apiVersion"), arena);
    cJSON_ArrayForEach (item, items) {
        next.object = item;
        next.line = json_line(item) ? json_line(item) : manifest.line;
        if (!emit(reader, next, arena))
            return false;
    }
    return true;
}

static bool emit_yaml(const struct reader *reader, struct place from, size_t length, struct manifest inherited) {
    if (length > MAX_DOCUMENT)
        return error_set(reader->err, "%s: larger than %d MiB, which only a List in JSON may be", reader->file,
                         MAX_DOCUMENT >> 20);
    struct arena arena = {0};
    size_t padding = from.line - 1; /* So that the parser's lines are the file's. */
    char *text = malloc(padding + length);
    ssize_t got = text ? pread(reader->descriptor, text + padding, length, (off_t)from.offset) : -1;
    const struct yaml_document *document = NULL;
    struct error cause = {""};
    bool ok = got >= 0 || failed_call(reader);
    if (got >= 0 && !yaml_read(&arena, memset(text, '\n', padding), padding + (size_t)got, &document, &cause))
        ok = error_set(reader->err, "%s:%s", reader->file,
                       str_starts(cause.text, "line ") ? cause.text + strlen("line ") : cause.text);
    free(text);
    for (; ok && document; document = document->next) {
        inherited.object = document->tree;
        inherited.line = document->line;
        ok = emit(reader, inherited, &arena);
    }
    arena_free(&arena);
    return ok;
}

/* Words are kinds, and capitals are rare in manifests, so this is several times as fast as memmem. */
static bool has_word(const char *text, const char *end, const char *word) {
    size_t length = strlen(word);
    for (; (text = memchr(text, *word, (size_t)(end - text))) && (size_t)(end - text) >= length; text++)
        if (memcmp(text, word, length) == 0)
            return true;
    return false;
}

/* An item that is not JSON goes to the YAML parser, which either reads it or says on which line it is wrong. */
static bool read_item(struct reader *reader, struct manifest item, const char *word) {
    struct json_scan *scan = &reader->scan;
    struct arena arena = {0};
    has_more(reader);
    item.line = scan->line;
    item.object = word ? NULL : json_scan_tree(scan, &arena); /* Most items lie within the window. */
    size_t length = item.object ? 0 : measure(reader, MAX_DOCUMENT);
    bool ok = item.object || length ||
              error_set(reader->err, "%s:%zu: what starts here is malformed or cut short", reader->file, item.line);
    bool wanted = ok && (!word || has_word(scan->at, scan->at + length, word));
    if (wanted && (item.object || (item.object = json_scan_tree(scan, &arena)))) {
        ok = emit(reader, item, &arena);
    } else {
        ok = wanted ? emit_yaml(reader, tell(reader), length, item) : ok;
        json_scan_pass(scan, length);
    }
    arena_free(&arena);
    return ok;
}

/* Passes an object's members, noting its kind and apiVersion. True if it stopped inside the bracket of `items`. */
static bool find_items(struct reader *reader, struct manifest *list, struct arena *arena) {
    do {
        const char *key = cJSON_GetStringValue(next_value(reader, arena));
        if (!key || !take(reader, ':'))
            return false;
        if (str_eq(key, "items") && take(reader, '['))
            return true;
        const char *text = cJSON_GetStringValue(next_value(reader, arena));
        list->kind = str_eq(key, "kind") ? text : list->kind;
        list->api_version = str_eq(key, "apiVersion") ? text : list->api_version;
    } while (take(reader, ','));
    return false;
}

static bool read_items(struct reader *reader, struct manifest list, struct arena *arena) {
    bool ok = true, empty = take(reader, ']');
    struct place first = tell(reader);
    if (!empty && !list.kind && !json_text(next_value(reader, arena), "kind")) {
        while (take(reader, ',')) /* Sorted keys put the list's kind after its items. */
            json_scan_pass(&reader->scan, measure(reader, MAX_DOCUMENT));
        if (take(reader, ']') && take(reader, ','))
            find_items(reader, &list, arena);
    }
    seek(reader, first);
    struct manifest item = item_of(list.kind, list.api_version, arena);
    for (bool more = !empty; ok && more; more = take(reader, ','))
        ok = read_item(reader, item, item.kind ? NULL : reader->word);
    bool closed = (empty || take(reader, ']')) && !(take(reader, ',') && find_items(reader, &list, arena));
    return ok && ((closed && take(reader, '}')) || error_set(reader->err, "%s:%zu: the list is malformed or cut short",
                                                             reader->file, reader->scan.line));
}

/* JSON objects follow one another, as from jq. From the first thing that is not one, the rest is YAML. */
static bool read_documents(struct reader *reader) {
    if (!read_more(reader))
        return true;
    json_scan_bom(&reader->scan);
    bool ok = true, json = true;
    for (struct place rest = tell(reader); ok && json && has_more(reader); rest = tell(reader)) {
        struct arena arena = {0};
        struct manifest manifest = {.line = reader->scan.line};
        size_t length = *reader->scan.at == '{' ? measure(reader, WHOLE_BYTES) : 0;
        bool large = length ? length > WHOLE_BYTES : ahead(reader) >= WHOLE_BYTES;
        if (length && !large && (manifest.object = json_scan_tree(&reader->scan, &arena)))
            ok = emit(reader, manifest, &arena);
        else if ((json = large && take(reader, '{') && find_items(reader, &manifest, &arena)))
            ok = read_items(reader, manifest, &arena);
        else
            ok = emit_yaml(reader, rest, reader->size - rest.offset, (struct manifest){0});
        arena_free(&arena);
    }
    return ok;
}

static bool may_have_word(struct reader *reader) {
    struct json_scan *scan = &reader->scan;
    bool found = !reader->word;
    while (!found && read_more(reader)) {
        found = has_word(scan->at, scan->end, reader->word) ||
                (!tell(reader).offset && memchr(scan->at, 0, (size_t)min64((int64_t)ahead(reader), 4))); /* UTF-16 */
        scan->at = scan->end - min64((int64_t)ahead(reader), (int64_t)strlen(reader->word));
    }
    seek(reader, (struct place){0, 1});
    return found;
}

/* A pipe can be read only once, so its bytes are kept in a nameless file for as long as the process lives. */
static int spool(const struct reader *reader, int pipe, const struct stat *about) {
    static struct spooled {
        dev_t device;
        ino_t inode;
        int file;
    } spooled[MAX_PIPES];
    static size_t count;
    for (size_t i = 0; i < count; i++)
        if (spooled[i].device == about->st_dev && spooled[i].inode == about->st_ino)
            return spooled[i].file;
    if (count == MAX_PIPES)
        return error_set(reader->err, "%s: more than %d pipes", reader->file, MAX_PIPES), -1;
    int file = open(str_or(getenv("TMPDIR"), "/tmp"), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file < 0 && (file = memfd_create("manifests", MFD_CLOEXEC)) < 0)
        return failed_call(reader), -1;
    char block[BLOCK];
    ssize_t length;
    int64_t room = (int64_t)MAX_PIPED_GIB << 30;
    while ((length = read(pipe, block, sizeof block)) > 0 && (room -= length) >= 0 &&
           write(file, block, (size_t)length) == length)
        errno = ENOSPC; /* What a short write means. */
    if (length == 0) {
        spooled[count++] = (struct spooled){about->st_dev, about->st_ino, file};
        return file;
    }
    if (room < 0)
        error_set(reader->err, "%s: more than %d GiB", reader->file, MAX_PIPED_GIB);
    else
        failed_call(reader);
    close(file);
    return -1;
}

static bool read_descriptor(struct reader *reader, int file) {
    struct stat about;
    if (fstat(file, &about))
        return failed_call(reader);
    if (!S_ISREG(about.st_mode) && ((file = spool(reader, file, &about)) < 0 || fstat(file, &about)))
        return file >= 0 && failed_call(reader);
    struct reader opened = {
        reader->word, reader->file, reader->each, reader->context, reader->err, file, .size = (size_t)about.st_size};
    bool ok = !may_have_word(&opened) || read_documents(&opened);
    free(opened.window);
    return opened.failure ? error_set(reader->err, "%s: %s", reader->file, strerror(opened.failure)) : ok;
}

static bool read_file(struct reader *reader, const char *path) {
    reader->file = path;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return failed_call(reader);
    bool ok = read_descriptor(reader, file);
    close(file);
    return ok;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool read_folder(struct reader *reader, const char *path) {
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        return failed_call(reader);
    bool ok = true, any = false;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        const char *name = entry->fts_name;
        if (entry->fts_level && *name == '.') {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR) {
            ok = error_set(reader->err, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
        } else if (str_eq(name, "kustomization.yaml") || str_eq(name, "kustomization.yml")) {
            ok = error_set(
                reader->err,
                "%s: the files beside it are not what Kustomize applies; pipe in the output of kubectl kustomize",
                entry->fts_path);
        } else if (!S_ISDIR(entry->fts_statp->st_mode) &&
                   (str_ends(name, ".yaml") || str_ends(name, ".yml") || str_ends(name, ".json"))) {
            any = true;
            ok = read_file(reader, entry->fts_path);
        }
    }
    fts_close(walk);
    return ok && (any || error_set(reader->err, "%s: there is no .yaml, .yml or .json file in it", path));
}

bool manifests_search(const char *path, const char *word, manifest_fn *each, void *context, struct error *err) {
    struct reader reader = {word, str_eq(path, "-") ? "standard input" : path, each, context, .err = err};
    struct stat about;
    if (str_eq(path, "-"))
        return read_descriptor(&reader, STDIN_FILENO);
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode) ? read_folder(&reader, path) : read_file(&reader, path);
}

bool manifests_read(const char *path, manifest_fn *each, void *context, struct error *err) {
    return manifests_search(path, NULL, each, context, err);
}
