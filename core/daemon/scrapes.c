#include "daemon/scrapes.h"

void scrapes_add(struct scrapes *scrapes, struct server_call *call) {
    if (scrapes->count < MOST_SCRAPES)
        scrapes->calls[scrapes->count++] = call;
    else
        server_answer_text(call, 503, "too many scrapes are waiting\n");
}

bool scrapes_step(struct scrapes *scrapes, const struct metrics_sources *sources) {
    struct buf *page = &scrapes->page;
    if (!scrapes->count)
        return false;
    if (!page->length)
        metrics_write(sources, page);
    if (!page->failed && pool_metrics_step(&scrapes->pools, replica_engine(sources->replica), page))
        return true;
    server_answer(scrapes->calls[0], page->failed ? 503 : 200, PROBE_CONTENT_TYPE, buf_text(page), page->length);
    memmove(scrapes->calls, scrapes->calls + 1, --scrapes->count * sizeof *scrapes->calls);
    scrapes_free(scrapes);
    return scrapes->count > 0;
}

void scrapes_free(struct scrapes *scrapes) {
    buf_free(&scrapes->page);
    pool_metrics_free(&scrapes->pools);
}
