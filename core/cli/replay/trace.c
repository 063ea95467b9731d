#include "cli/replay/trace.h"

#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "base/json.h"
#include "base/quantity.h"
#include "cli/replay/csv.h"
#include "cli/replay/times.h"
#include "cli/shared/lists.h"
#include "cluster/job_log.h"
#include "model/names.h"
#include "model/room.h"

enum { MAX_BYTES = 1 << 30, MAX_TITLE_ROWS = 20, MAX_GPUS = 1000 * 1000, MAX_SECONDS = 3660 * DAY_S };

enum field { SUBMIT, TENANT, GPUS, SECONDS, REQUIRED, PODS = REQUIRED, CLASS, PRIORITY, PREEMPTIBLE, FIELDS };
static const char *const NAMES[FIELDS] = {"submit", "tenant", "gpus",     "seconds",
                                          "pods",   "class",  "priority", "preemptible"};

struct reader {
    struct trace *trace;
    const char *time_zone;
    bool resumes;
    size_t line;
    struct csv csv;
    struct arena row;
};

/* Where cells are separated by semicolons, 1.234 may be more than a thousand. */
static bool read_number(const struct reader *reader, const char *text, int64_t least, int64_t most, bool whole,
                        int64_t *milli, struct error *err) {
    bool negative = *text == '-';
    const char *digits = text + negative, *point = strchr(digits, '.');
    if (strchr(text, ',') || (reader->csv.separator == ';' && point && *digits != '0' && strlen(point) == 4))
        return error_set(
            err, "\"%.64s\" can be read in two ways; write it with no comma, and no mark between thousands", text);
    bool ok = !digits[strspn(digits, "0123456789.eE+")] && quantity_parse(digits, ROUND_UP, milli, NULL);
    *milli = !ok ? 0 : negative ? -*milli : *milli;
    return (ok && *milli >= least * MILLI && *milli <= most * MILLI && !(whole && *milli % MILLI)) ||
           error_set(err, "want a %snumber from %lld to %lld, got \"%.64s\"", whole ? "whole " : "", (long long)least,
                     (long long)most, text);
}

static bool read_choice(const char *text, enum choice *choice, struct error *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "0", "1"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *choice = i % 2 ? CHOICE_YES : CHOICE_NO;
            return true;
        }
    }
    return error_set(err, "want true or false, got \"%.64s\"", text);
}

static bool read_field(const struct reader *reader, enum field field, const char *text, struct trace_job *job,
                       struct shape *shape, struct error *err) {
    int64_t milli = 0;
    bool ok = true;
    switch (field) {
    case SUBMIT:
        return times_parse(text, reader->time_zone, &job->submit_ms, err);
    case TENANT:
        return name_is_label(text) || error_set(err, "\"%.64s\" is not a namespace's name", text);
    case GPUS:
        return read_number(reader, text, 0, MAX_GPUS, false, &shape->milli, err);
    case SECONDS:
        return read_number(reader, text, 0, MAX_SECONDS, false, &job->runtime_ms, err);
    case PODS:
        ok = read_number(reader, text, 1, ROOM_MAX_PODS, true, &milli, err);
        shape->pods = milli / MILLI;
        return ok;
    case PRIORITY:
        ok = read_number(reader, text, INT32_MIN, INT32_MAX, true, &milli, err);
        shape->priority = ok ? (int32_t)(milli / MILLI) : 0;
        return ok;
    case PREEMPTIBLE:
        return read_choice(text, &shape->preemptible, err);
    default:
        shape->class = text;
        return true;
    }
}

static const struct shape *keep_shape(struct reader *reader, const char *name, struct shape wanted) {
    struct trace *trace = reader->trace;
    struct arena *arena = &trace->index.arena;
    size_t known = trace->index.count;
    struct trace_tenant *tenant = index_get(&trace->index, NULL, name, sizeof *tenant);
    if (!tenant || (trace->index.count > known && !LIST_APPEND(arena, trace->tenants, trace->tenant_count, tenant)))
        return NULL;
    const char *key = arena_printf(&reader->row, "%lld %lld %d %d %s", (long long)wanted.milli, (long long)wanted.pods,
                                   wanted.priority, wanted.preemptible, str_or(wanted.class, ""));
    struct shape *shape = key ? index_get(&trace->index, tenant, key, sizeof *shape) : NULL;
    if (!shape || shape->tenant)
        return shape;
    wanted.key = shape->key;
    wanted.tenant = tenant;
    wanted.class = arena_strdup(arena, wanted.class);
    wanted.number = trace->shape_count;
    *shape = wanted;
    return LIST_APPEND(arena, trace->shapes, trace->shape_count, shape) && !arena->failed ? shape : NULL;
}

/* A value is "" if it is not given. */
static bool add_job(struct reader *reader, const char *const values[static FIELDS], struct error *err) {
    struct trace *trace = reader->trace;
    struct trace_job job = {.line = reader->line};
    struct shape shape = {.pods = 1, .line = reader->line};
    for (enum field field = 0; field < FIELDS; field++) {
        if (!*values[field] && field < REQUIRED)
            return error_set(err, "%s has no value", NAMES[field]);
        if (*values[field] && !read_field(reader, field, values[field], &job, &shape, err))
            return error_wrap(err, "%s", NAMES[field]);
    }
    trace->without_gpus += !shape.milli;
    return !shape.milli ||
           ((job.shape = keep_shape(reader, values[TENANT], shape)) &&
            LIST_APPEND(&trace->index.arena, trace->jobs, trace->count, job)) ||
           error_no_memory(err);
}

/* Every replica logs every job, so a uid counts once. */
static bool read_log_line(struct reader *reader, const char *text, size_t length, struct error *err) {
    const char *brace = memchr(text, '{', length); /* kubectl may put the pod's name or a time before it. */
    if (!brace || !memmem(text, length, "\"" JOB_LOG_MESSAGE "\"", strlen(JOB_LOG_MESSAGE) + 2))
        return true;
    const cJSON *line = json_parse(&reader->row, brace, length - (size_t)(brace - text), err);
    if (!line)
        return false;
    const char *values[FIELDS], *uid = json_text(line, "uid");
    if (!str_eq(json_text(line, "msg"), JOB_LOG_MESSAGE) || (uid && index_find(&reader->trace->index, NAMES, uid)) ||
        (str_eq(json_text(line, "evicted"), "true") && !reader->resumes))
        return true;
    if (uid && !index_get(&reader->trace->index, NAMES, uid, sizeof(struct index_key)))
        return error_no_memory(err);
    for (enum field field = 0; field < FIELDS; field++)
        values[field] = str_or(json_text(line, NAMES[field]), "");
    return add_job(reader, values, err);
}

static bool read_log(struct reader *reader, const char *text, struct error *err) {
    for (const char *end; *text; text = end + (*end == '\n')) {
        end = strchrnul(text, '\n');
        reader->line++;
        arena_free(&reader->row);
        if (!read_log_line(reader, text, (size_t)(end - text), err))
            return false;
    }
    return true;
}

struct header {
    struct csv csv; /* After it. */
    size_t line, width, found;
    size_t columns[FIELDS]; /* Counted from 1; 0 for one that it lacks. */
    const char *twice;
};

static struct header header_of(struct csv csv, size_t line, struct strings cells) {
    struct header header = {csv, line, .width = cells.count};
    for (size_t i = 0; i < cells.count; i++) {
        for (enum field field = 0; field < FIELDS; field++) {
            if (strcasecmp(cells.items[i], NAMES[field]) != 0)
                continue;
            header.twice = header.columns[field] ? NAMES[field] : header.twice;
            header.found += field < REQUIRED && !header.columns[field];
            header.columns[field] = i + 1;
        }
    }
    return header;
}

/* Of the first rows and the usual separators, the pair that gives the most of the columns that are needed. */
static bool read_header(struct reader *reader, const char *text, struct header *best, struct error *err) {
    *best = (struct header){.line = 1};
    for (const char *separator = ",;\t|"; *separator; separator++) {
        struct csv csv = {text, .separator = *separator};
        struct strings cells;
        for (size_t line = 1; line <= MAX_TITLE_ROWS && *csv.next && csv_read_row(&csv, &reader->row, &cells, NULL);
             line = csv.lines + 1) {
            struct header header = header_of(csv, line, cells);
            *best = header.found > best->found ? header : *best;
        }
    }
    reader->line = best->line;
    reader->csv = best->csv;
    if (reader->row.failed)
        return error_no_memory(err);
    for (enum field field = 0; field < REQUIRED; field++)
        if (!best->columns[field])
            return error_set(err, "the header has no column %s; a trace needs submit, tenant, gpus and seconds",
                             NAMES[field]);
    return !best->twice || error_set(err, "the header has two columns %s", best->twice);
}

static bool read_csv(struct reader *reader, const char *text, struct error *err) {
    struct header header;
    if (!read_header(reader, text, &header, err))
        return false;
    while (*reader->csv.next) {
        struct strings cells;
        reader->line = reader->csv.lines + 1;
        arena_free(&reader->row);
        if (!csv_read_row(&reader->csv, &reader->row, &cells, err))
            return false;
        while (cells.count && !*cells.items[cells.count - 1])
            cells.count--;
        if (cells.count > header.width)
            return error_set(err, "it has %zu cells, and the header has %zu", cells.count, header.width);
        const char *values[FIELDS];
        for (enum field field = 0; field < FIELDS; field++)
            values[field] = header.columns[field] && header.columns[field] <= cells.count
                                ? cells.items[header.columns[field] - 1]
                                : "";
        if (cells.count && !add_job(reader, values, err))
            return false;
    }
    return true;
}

static int by_submission(const void *first, const void *second) {
    const struct trace_job *a = first, *b = second;
    return a->submit_ms != b->submit_ms ? (a->submit_ms < b->submit_ms ? -1 : 1)
                                        : (a->line > b->line) - (a->line < b->line);
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(struct trace_tenant *const *)a)->key.name, (*(struct trace_tenant *const *)b)->key.name);
}

static bool read_text(struct reader *reader, const struct buf *file, struct error *err) {
    struct trace *trace = reader->trace;
    const char *text = buf_text(file);
    if (strlen(text) != file->length)
        return error_set(err, "%s: it is not UTF-8 text; unpack it, or save it as CSV in UTF-8", trace->path);
    text += str_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    bool is_log = strstr(text, "\"msg\":") != NULL;
    if (*text && !(is_log ? read_log : read_csv)(reader, text, err))
        return error_wrap(err, "%s:%zu", trace->path, reader->line);
    if (!trace->count)
        return error_set(err, "%s: it has no %s", trace->path,
                         is_log ? "line \"" JOB_LOG_MESSAGE "\" to replay" : "job with GPUs");
    qsort(trace->jobs, trace->count, sizeof *trace->jobs, by_submission);
    qsort(trace->tenants, trace->tenant_count, sizeof(struct trace_tenant *), by_name);
    for (size_t i = 0; i < trace->tenant_count; i++)
        trace->tenants[i]->number = i;
    return true;
}

bool trace_read(struct trace *trace, const char *path, const char *time_zone, bool resumes, struct error *err) {
    struct reader reader = {trace, time_zone, .resumes = resumes};
    struct buf file = {0};
    trace->path = path;
    bool ok =
        file_read(str_eq(path, "-") ? "/dev/stdin" : path, MAX_BYTES, &file, err) && read_text(&reader, &file, err);
    arena_free(&reader.row);
    buf_free(&file);
    return ok;
}

void trace_free(struct trace *trace) {
    index_free(&trace->index);
}
