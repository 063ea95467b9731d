/* print.h: a replay's result as tables and documents. There are one or two sides. */
#pragma once

#include "cli/replay/figures.h"

bool replay_print(const struct trace *trace, const struct side *sides, size_t count, enum format format,
                  struct error *err);
bool replay_print_jobs(const struct trace *trace, const struct side *side, enum format format, struct error *err);
