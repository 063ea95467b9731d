/* times.h: a date and time as people's tools export it. */
#pragma once

#include "base/error.h"

/* One that names no zone is in `time_zone`. Fails, with advice, for one that can be read in two ways. */
bool times_parse(const char *text, const char *time_zone, int64_t *unix_ms, struct error *err);
