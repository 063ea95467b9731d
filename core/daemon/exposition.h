/* exposition.h: Prometheus' text format. Names are given without the prefix bursar_. */
#pragma once

#include "base/buf.h"
#include "base/quantity.h"
#include "base/rv.h"

struct page {
    struct buf *out;
    const char *name; /* Of the family being written. */
};

void page_family(struct page *page, const char *name, const char *type, const char *help);

/* `labels` is pairs of name and value, ended by NULL. */
void page_sample(struct page *page, const char *const *labels, const char *value);

#define AMOUNT(page, milli, ...) \
    page_sample(page, (const char *const[]){__VA_ARGS__, NULL}, quantity_format(milli).text)
#define COUNT(page, count, ...) page_sample(page, (const char *const[]){__VA_ARGS__, NULL}, rv_format(count).text)
