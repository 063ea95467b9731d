#include "sync/writer.h"

#include "base/log.h"

static void on_done(void *context, const struct api_response *response, struct instant now) {
    struct writer_slot *slot = context;
    struct writer *writer = slot->writer;
    slot->call = NULL;
    /* Only trouble of the server's pauses all writes; one object that it refuses must not hold up the others. */
    bool overloaded = response->status == 0 || response->status == 429 || response->status >= 500;
    writer->failures = overloaded ? writer->failures + 1 : 0;
    if (overloaded)
        writer->pause_until_ms = now.ms + api_backoff_ms(writer->failures, response->retry_after_ms, &writer->random);
    if (api_succeeded(response) || response->status == 404 || response->status == 409 || now.ms < writer->log_at_ms)
        return;
    log_warn("a write failed", "error", api_error(response).text);
    writer->log_at_ms = now.ms + 10 * SECOND_MS;
}

int64_t writer_step(struct writer *writer, struct engine *engine, struct instant now) {
    if (now.ms < writer->pause_until_ms)
        return writer->pause_until_ms;
    int64_t wake = NEVER;
    struct write *write = &writer->write;
    for (struct writer_slot *slot = writer->slots; slot < writer->slots + WRITER_SLOTS; slot++) {
        if (slot->call)
            continue;
        if (!engine_next_write(engine, write, &wake, now))
            break;
        slot->writer = writer;
        struct api_request request = {.method = write->method,
                                      .path = buf_text(&write->path),
                                      .body = buf_text(&write->body),
                                      .length = write->body.length,
                                      .context = slot,
                                      .done = on_done};
        slot->call = write->path.failed || write->body.failed ? NULL : writer->api->send(writer->api, &request);
        if (!slot->call)
            return now.ms + SECOND_MS;
    }
    return wake;
}

void writer_free(struct writer *writer) {
    for (size_t i = 0; i < WRITER_SLOTS; i++)
        writer->api->cancel(writer->api, writer->slots[i].call);
    buf_free(&writer->write.path);
    buf_free(&writer->write.body);
}
