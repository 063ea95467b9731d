/* csv.h: splits CSV into rows of cells, as RFC 4180 has it, with any separator and any line ending. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct csv {
    const char *next; /* The rest of the text. */
    char separator;
    size_t lines; /* How many have been read. */
};

/* Reads one row into the arena, without the spaces around its cells. Call it only while *next is not the end. */
bool csv_read_row(struct csv *csv, struct arena *arena, struct strings *cells, struct error *err);
