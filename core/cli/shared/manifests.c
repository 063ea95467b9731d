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
    STRIDE = 4 << 20,      /* How much of a file stays in memory behind the reader. */
    MAX_DOCUMENT = 256 << 20,
    MAX_PIPED_GIB = 8,
    MAX_PIPES = 16,
};

struct reader {
    const char *word, *file;
    manifest_fn *each;
    void *context;
    struct error *err;
    const char *text, *end, *released;
};

static bool at_line(const struct reader *reader, size_t line) {
    return error_wrap(reader->err, "%s:%zu", reader->file, line);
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
               at_line(reader, manifest.line);
    if (items && !cJSON_IsArray(items) && !cJSON_IsNull(items))
        return error_set(reader->err, "%s:%zu: items is not a list", reader->file, manifest.line);
    struct manifest next = item_of(kind, json_text(manifest.object, "apiVersion"), arena);
    cJSON_ArrayForEach (item, items) {
        next.object = item;
        next.line = yaml_line(item) ? yaml_line(item) : manifest.line;
        if (!emit(reader, next, arena))
            return false;
    }
    return true;
}

static bool emit_yaml(const struct reader *reader, const char *text, size_t length, struct manifest inherited) {
    if (length > MAX_DOCUMENT)
        return error_set(reader->err, "%s: larger than %d MiB, which only a List in JSON may be", reader->file,
                         MAX_DOCUMENT >> 20);
    struct arena arena = {0};
    struct buf padded = {0}; /* So that the parser's lines are the file's. */
    for (size_t line = 1; line < inherited.line; line++)
        buf_putc(&padded, '\n');
    if (padded.length)
        buf_add(&padded, text, length);
    const struct yaml_document *document = NULL;
    struct error cause = {""};
    bool ok = padded.failed ? error_no_memory(&cause)
                            : yaml_read(&arena, str_or(padded.data, text), padded.data ? padded.length : length,
                                        &document, &cause);
    if (!ok)
        error_set(reader->err, "%s:%s", reader->file,
                  str_starts(cause.text, "line ") ? cause.text + strlen("line ") : cause.text);
    for (; ok && document; document = document->next) {
        inherited.object = document->tree;
        inherited.line = document->line;
        ok = emit(reader, inherited, &arena);
    }
    buf_free(&padded);
    arena_free(&arena);
    return ok;
}

/* What is not JSON goes to the YAML parser, which either reads it or says on which line it is wrong. */
static bool emit_json(const struct reader *reader, struct json_scan *scan, struct manifest manifest) {
    struct arena arena = {0};
    const char *text = scan->at;
    manifest.line = scan->line;
    manifest.object = json_scan_tree(scan, &arena);
    bool ok = manifest.object || json_scan_value(scan, NULL) ||
              error_set(reader->err, "%s:%zu: what starts here is malformed or cut short", reader->file, manifest.line);
    if (ok && !manifest.object)
        manifest.object = json_parse_pruned(&arena, text, (size_t)(scan->at - text), NULL);
    ok = ok && (manifest.object ? emit(reader, manifest, &arena)
                                : emit_yaml(reader, text, (size_t)(scan->at - text), manifest));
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

/* Gives back the pages before `at`. They are read again if they are touched. */
static void release(struct reader *reader, const char *at) {
    for (; at - reader->released >= STRIDE; reader->released += STRIDE)
        madvise((void *)reader->released, STRIDE, MADV_DONTNEED);
}

/* Walks the members of an object up to its `items`, or with `past_items` to its end, noting its kind and apiVersion.
 * True if it stopped inside the bracket of the items. */
static bool scan_envelope(struct reader *reader, struct json_scan *scan, bool past_items, struct manifest *list,
                          struct arena *arena) {
    struct buf key = {0}, value = {0};
    bool found = false;
    do {
        buf_clear(&key);
        buf_clear(&value);
        if (!json_scan_value(scan, &key) || !json_scan_take(scan, ':'))
            break;
        const char *name = buf_text(&key), **field = str_eq(name, "\"kind\"")         ? &list->kind
                                                     : str_eq(name, "\"apiVersion\"") ? &list->api_version
                                                                                      : NULL;
        if (str_eq(name, "\"items\"") && json_scan_take(scan, '[')) {
            if ((found = !past_items))
                break;
            while (json_scan_value(scan, NULL) && json_scan_take(scan, ','))
                release(reader, scan->at);
            json_scan_take(scan, ']');
        } else if (json_scan_value(scan, field ? &value : NULL) && field) {
            *field = cJSON_GetStringValue(json_parse(arena, buf_text(&value), value.length, NULL));
        }
    } while (json_scan_take(scan, ','));
    buf_free(&key);
    buf_free(&value);
    return found;
}

static bool names_its_kind(const struct buf *text) {
    struct arena arena = {0};
    bool named = json_text(json_parse_pruned(&arena, buf_text(text), text->length, NULL), "kind") != NULL;
    arena_free(&arena);
    return named;
}

/* `scan` is at the first item, and `start` inside the list's own brace. */
static bool stream_items(struct reader *reader, struct json_scan *scan, struct json_scan start, struct manifest list,
                         struct arena *arena) {
    struct buf text = {0};
    bool ok = true, more = !json_scan_take(scan, ']'), closed = !more;
    struct json_scan first = *scan;
    if (more && !list.kind && json_scan_value(&first, &text) && !names_its_kind(&text)) {
        scan_envelope(reader, &start, true, &list, arena); /* Sorted keys put the list's kind after its items. */
        reader->released = reader->text;
    }
    struct manifest item = item_of(list.kind, list.api_version, arena);
    const char *word = item.kind ? NULL : reader->word;
    while (ok && more) {
        json_scan_space(scan);
        struct json_scan past = *scan;
        if (word && json_scan_value(&past, NULL) && !has_word(scan->at, past.at, word))
            *scan = past;
        else
            ok = emit_json(reader, scan, item);
        release(reader, scan->at);
        more = json_scan_take(scan, ',');
    }
    buf_free(&text);
    closed = closed || json_scan_take(scan, ']');
    if (ok && closed && json_scan_take(scan, ','))
        scan_envelope(reader, scan, true, &list, arena);
    return ok && ((closed && json_scan_take(scan, '}')) ||
                  error_set(reader->err, "%s:%zu: the list is malformed or cut short", reader->file, scan->line));
}

/* JSON values follow one another, as from jq. From the first thing that is not one, the rest is YAML. */
static bool read_text(struct reader *reader) {
    struct json_scan scan = {reader->text, reader->end, 1};
    if (scan.end - scan.at >= 3 && memcmp(scan.at, "\xef\xbb\xbf", 3) == 0)
        scan.at += 3;
    for (bool ok = true;;) {
        struct json_scan rest = scan;
        json_scan_space(&scan);
        if (!ok || scan.at == scan.end)
            return ok;
        struct json_scan start = scan, inside = scan, whole = scan;
        struct arena arena = {0};
        struct buf text = {0};
        struct manifest list = {0};
        bool opens = json_scan_take(&inside, '{');
        whole.end = scan.at + min64(scan.end - scan.at, WHOLE_BYTES);
        bool small = opens && json_scan_value(&whole, &text);
        bool json = small ? json_parse_pruned(&arena, buf_text(&text), text.length, NULL) != NULL
                          : opens && whole.end != scan.end;
        scan = inside;
        if (json && scan_envelope(reader, &scan, false, &list, &arena)) {
            ok = stream_items(reader, &scan, inside, list, &arena);
        } else if (json && small) {
            scan = start;
            ok = emit_json(reader, &scan, (struct manifest){0});
        } else {
            ok = emit_yaml(reader, rest.at, (size_t)(rest.end - rest.at), (struct manifest){.line = rest.line});
            scan.at = scan.end;
        }
        buf_free(&text);
        arena_free(&arena);
    }
}

static bool may_have_word(struct reader *reader) {
    if (!reader->word || memchr(reader->text, 0, (size_t)min64(reader->end - reader->text, 4))) /* UTF-16 */
        return true;
    size_t length = strlen(reader->word);
    bool found = false;
    for (const char *at = reader->text; !found && at < reader->end; at += min64(reader->end - at, STRIDE)) {
        found = has_word(at, at + min64(reader->end - at, STRIDE + (int64_t)length), reader->word);
        release(reader, at);
    }
    reader->released = reader->text;
    return found;
}

static bool failed_call(const struct reader *reader) {
    return error_set(reader->err, "%s: %s", reader->file, strerror(errno));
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
    char block[65536];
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
    if (about.st_size == 0)
        return true;
    char *text = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (text == MAP_FAILED)
        return failed_call(reader);
    reader->text = reader->released = text;
    reader->end = text + about.st_size;
    bool ok = !may_have_word(reader) || read_text(reader);
    munmap(text, (size_t)about.st_size);
    return ok;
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
