#include "tests/support/fake_api.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct api_call *record(struct api *api, const struct api_request *request) {
    struct fake_api *fake = CONTAINER_OF(api, struct fake_api, api);
    if (fake->refusals > 0) {
        fake->refusals--;
        return NULL;
    }
    struct arena *arena = &fake->arena;
    struct fake_call *call = ARENA_NEW(arena, struct fake_call, 1);
    *call = (struct fake_call){.fake = fake, .request = *request, .sent_ms = fake->now.ms};
    call->request.method = arena_strdup(arena, request->method);
    call->request.path = arena_strdup(arena, request->path);
    call->request.content_type = arena_strdup(arena, request->content_type);
    call->request.accept = arena_strdup(arena, request->accept);
    call->request.body = request->body ? arena_strndup(arena, request->body, request->length) : NULL;
    *(fake->last ? &fake->last->next : &fake->calls) = call;
    fake->last = call;
    fake->sent++;
    return (struct api_call *)call;
}

static void require_open(const struct fake_call *call, const char *action) {
    if (call->state != FAKE_OPEN)
        fail_msg("cannot %s %s %s: it is %s", action, call->request.method, call->request.path,
                 call->state == FAKE_DONE ? "done" : "cancelled");
}

static void cancel(struct api *api, struct api_call *handle) {
    (void)api;
    struct fake_call *call = (struct fake_call *)handle;
    if (!call)
        return;
    require_open(call, "cancel");
    call->state = FAKE_CANCELLED;
}

void fake_api_init(struct fake_api *fake) {
    *fake = (struct fake_api){.api = {record, cancel}, .now = {.ms = 1000000, .unix_ms = 1800000000000}};
}

void fake_api_free(struct fake_api *fake) {
    arena_free(&fake->arena);
    fake->calls = fake->last = NULL;
}

void fake_advance(struct fake_api *fake, int64_t ms) {
    fake->now.ms += ms;
    fake->now.unix_ms += ms;
}

size_t fake_open_count(const struct fake_api *fake) {
    size_t count = 0;
    for (const struct fake_call *call = fake->calls; call; call = call->next)
        count += call->state == FAKE_OPEN;
    return count;
}

static bool matches(const char *pattern, const char *text) {
    for (; *pattern != '*'; pattern++, text++)
        if (!*pattern || *pattern != *text)
            return *pattern == *text;
    while (!matches(pattern + 1, text))
        if (!*text++)
            return false;
    return true;
}

struct fake_call *fake_find(const struct fake_api *fake, const char *method, const char *path) {
    for (struct fake_call *call = fake->calls; call; call = call->next)
        if (call->state == FAKE_OPEN && str_eq(call->request.method, method) && matches(path, call->request.path))
            return call;
    return NULL;
}

struct fake_call *fake_expect(const struct fake_api *fake, const char *method, const char *path) {
    struct fake_call *found = fake_find(fake, method, path);
    if (found)
        return found;
    for (const struct fake_call *call = fake->calls; call; call = call->next)
        if (call->state == FAKE_OPEN)
            print_error("open: %s %s\n", call->request.method, call->request.path);
    fail_msg("no open request %s %s", method, path);
    return NULL;
}

static void stream(struct fake_call *call, const char *bytes, size_t length) {
    require_open(call, "stream to");
    if (!call->streaming) {
        call->streaming = true;
        call->request.data(call->request.context, "", 0, call->fake->now);
    }
    if (length && call->state == FAKE_OPEN)
        call->request.data(call->request.context, bytes, length, call->fake->now);
}

void fake_respond(struct fake_call *call, struct api_response response) {
    require_open(call, "answer");
    response.body = str_or(response.body, "");
    response.length = response.length ? response.length : strlen(response.body);
    if (response.status == 200 && call->request.data) {
        stream(call, response.body, response.length);
        response.body = "";
        response.length = 0;
    }
    if (call->state != FAKE_OPEN)
        return;
    call->state = FAKE_DONE;
    call->request.done(call->request.context, &response, call->fake->now);
}

void fake_reply(struct fake_call *call, int status, const char *body) {
    fake_respond(call, (struct api_response){.status = status, .body = body});
}

void fake_fail(struct fake_call *call, const char *error) {
    fake_respond(call, (struct api_response){.error = error});
}

void fake_stream(struct fake_call *call, const char *text) {
    stream(call, text, strlen(text));
}

void fake_end(struct fake_call *call) {
    fake_reply(call, 200, "");
}
