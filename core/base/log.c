#include "base/log.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/json.h"

static const char *const level_names[] = {"debug", "info", "warn", "error"};
static enum log_level threshold = LOG_OFF;

bool log_level_parse(const char *name, enum log_level *level) {
    for (size_t i = 0; i < ARRAY_LEN(level_names); i++) {
        if (str_eq(name, level_names[i])) {
            *level = (enum log_level)i;
            return true;
        }
    }
    return false;
}

void log_set_level(enum log_level level) {
    threshold = level;
}

void log_write(enum log_level level, const char *const *words, size_t count) {
    if (level < threshold || level >= LOG_OFF)
        return;
    struct buf line = {0};
    buf_putc(&line, '{');
    json_put_member(&line, "time", timestamp_format_micro(clock_now().unix_ms).text);
    json_put_member(&line, "level", level_names[level]);
    json_put_member(&line, "msg", words[0]);
    for (size_t i = 1; i + 1 < count; i += 2)
        json_put_member(&line, words[i], words[i + 1]);
    buf_puts(&line, "}\n");
    if (!line.failed)
        fwrite(line.data, 1, line.length, stderr);
    if (level >= LOG_WARN) /* The daemon buffers the stream for a turn, and a crash or a kill would lose its cause. */
        fflush(stderr);
    buf_free(&line);
}
