/* exposition.h: Prometheus' text format. Names are given without the prefix bursar_. */
#pragma once

#include "base/buf.h"
#include "base/quantity.h"
#include "base/rv.h"

/* Tenants, keys and pools come from outside, so a family ends at either of these. The bytes are of labels' values
 * alone, so that a limit and its use are cut at the same series. */
enum { FAMILY_MAX_SERIES = 60000, FAMILY_MAX_LABEL_BYTES = 6 << 20 };

struct page {
    struct buf *out;
    const char *name;           /* Of the family being written. */
    size_t series, label_bytes; /* That it was given, written or not. */
    uint64_t dropped;           /* Series, of all families. */
};

void page_family(struct page *page, const char *name, const char *type, const char *help);

/* `labels` is pairs of name and value, ended by NULL. */
void page_sample(struct page *page, const char *const *labels, const char *value);

#define AMOUNT(page, milli, ...) \
    page_sample(page, (const char *const[]){__VA_ARGS__, NULL}, quantity_format(milli).text)
#define COUNT(page, count, ...) page_sample(page, (const char *const[]){__VA_ARGS__, NULL}, rv_format(count).text)
