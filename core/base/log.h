/* log.h: one JSON object a line, on standard error.
 *
 *     log_warn("watch failed", "kind", "pods", "error", err.text);
 *
 * Fields are pairs of strings, and a pair whose value is NULL is left out. */
#pragma once

#include "base/util.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARN, LOG_ERROR, LOG_OFF };

bool log_level_parse(const char *name, enum log_level *level);
void log_set_level(enum log_level level); /* LOG_OFF until this is called: only the daemon logs. */
void log_write(enum log_level level, const char *const *words, size_t count);

#define LOG_WORDS(...) (const char *const[]){__VA_ARGS__}, sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)
#define log_debug(...) log_write(LOG_DEBUG, LOG_WORDS(__VA_ARGS__))
#define log_info(...) log_write(LOG_INFO, LOG_WORDS(__VA_ARGS__))
#define log_warn(...) log_write(LOG_WARN, LOG_WORDS(__VA_ARGS__))
#define log_error(...) log_write(LOG_ERROR, LOG_WORDS(__VA_ARGS__))
