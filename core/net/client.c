#include "net/client.h"

#include <stdlib.h>

#include "base/table.h"
#include "net/pump.h"
#include "net/transfer.h"

enum {
    LANES = LANE_WATCH + 1,
    DEFAULT_TIMEOUT_MS = 30 * SECOND_MS,
    WARM_MS = 30 * SECOND_MS, /* The API server closes a connection that is idle for 90 s, and balancers sooner. */
};

static const size_t most_running[LANES] = {
    [LANE_GENERAL] = CLIENT_GENERAL_CONNECTIONS, [LANE_LEDGER] = 2, [LANE_WATCH] = 64};

struct api_call {
    struct transfer transfer;
    struct lane *lane;
    int64_t timeout_ms, deadline_ms;
    uint64_t generation; /* Of the credentials that it was sent with. */
    bool announced;      /* The owner knows that the headers are in. */
    struct api_call **list, *prev, *next;
};

struct lane {
    struct pump pump;
    struct client *client;
    struct api_call *waiting, *running; /* Oldest first. */
    size_t busy, most;
    CURL *spare; /* With no options. */
};

struct client {
    struct api api;
    struct endpoint endpoint;
    struct credentials credentials;
    struct lane lanes[LANES];
    struct api_call *finished; /* Their owners have not been told yet. */
    size_t calls;
    uv_async_t wake; /* Carries news found outside the poll phase into it. Holds the loop while there are calls. */
    uv_timer_t deadlines, warm;
    int64_t deadline_ms; /* What `deadlines` is set for. */
    int handles;         /* Of libuv's, that are not closed yet. */
    bool closing, cut_off;
};

static void move(struct api_call *call, struct api_call **list) {
    if (call->list)
        DL_DELETE(*call->list, call);
    call->list = list;
    if (list)
        DL_APPEND(*list, call);
}

/* libcurl closes the connection of a transfer that is not complete, and keeps the others. */
static void stop(struct api_call *call) {
    struct lane *lane = call->lane;
    if (!call->transfer.handle)
        return;
    curl_multi_remove_handle(lane->pump.multi, call->transfer.handle);
    curl_easy_cleanup(lane->spare);
    lane->spare = transfer_detach(&call->transfer);
    lane->busy--;
}

static void fail(struct api_call *call, const char *error) {
    stop(call);
    transfer_fail(&call->transfer, error);
    move(call, &call->lane->client->finished);
}

static void destroy(struct api_call *call) {
    struct client *client = call->lane->client;
    stop(call);
    move(call, NULL);
    transfer_free(&call->transfer);
    free(call);
    if (--client->calls == 0)
        uv_unref((uv_handle_t *)&client->wake);
}

static void start(struct lane *lane, struct api_call *call) {
    struct client *client = lane->client;
    struct error err;
    if (!credentials_refresh(&client->credentials, clock_now(), &err)) {
        fail(call, err.text);
        return;
    }
    call->generation = client->credentials.generation;
    CURL *handle = lane->spare ? lane->spare : curl_easy_init();
    lane->spare = NULL;
    lane->busy += handle != NULL;
    if (handle && transfer_attach(&call->transfer, handle, &client->endpoint, &client->credentials) &&
        curl_multi_add_handle(lane->pump.multi, handle) == CURLM_OK)
        move(call, &lane->running);
    else
        fail(call, "out of memory");
}

static void collect(struct lane *lane) {
    struct client *client = lane->client;
    int left;
    for (const CURLMsg *message; (message = curl_multi_info_read(lane->pump.multi, &left));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        struct api_call *call = CONTAINER_OF(transfer, struct api_call, transfer);
        transfer_finish(&call->transfer, message->data.result, &client->endpoint);
        if (call->transfer.status == 401)
            credentials_rejected(&client->credentials, call->generation);
        stop(call);
        move(call, &client->finished);
    }
}

/* Takes in what has ended, and starts what there is room for. No owner is called. */
static void advance(struct lane *lane) {
    collect(lane);
    while (lane->waiting && lane->busy < lane->most) {
        start(lane, lane->waiting);
        pump_kick(&lane->pump);
        collect(lane);
    }
}

static bool has_data(const struct api_call *call) {
    return call->transfer.streams && (!call->announced || call->transfer.body.length);
}

static struct api_call *find_news(const struct client *client) {
    for (size_t i = 0; i < LANES; i++)
        for (struct api_call *call = client->lanes[i].running; call; call = call->next)
            if (has_data(call))
                return call;
    return client->finished;
}

/* Makes one callback. The call may be gone when that returns. */
static void tell(struct api_call *call) {
    const struct api_request *request = &call->transfer.request;
    call->lane->client->cut_off = !call->transfer.status;
    if (!has_data(call)) {
        struct api_response response = transfer_response(&call->transfer);
        move(call, NULL);
        request->done(request->context, &response, clock_now());
        destroy(call);
    } else if (!call->announced) {
        call->announced = true;
        request->data(request->context, "", 0, clock_now());
    } else {
        struct buf piece = call->transfer.body;
        call->transfer.body = (struct buf){0};
        request->data(request->context, piece.data, piece.length, clock_now());
        buf_free(&piece);
    }
}

/* Returns whether any of it was a stream's. */
static bool deliver(struct client *client) {
    bool streamed = false;
    for (struct api_call *call; (call = find_news(client));) {
        streamed |= call->list != &client->finished;
        tell(call);
    }
    return streamed;
}

static void deliver_soon(struct client *client) {
    if (find_news(client))
        uv_async_send(&client->wake);
}

static void on_wake(uv_async_t *wake) {
    struct client *client = wake->data;
    for (size_t i = 0; i < LANES; i++)
        advance(&client->lanes[i]);
    deliver(client);
}

static bool on_pumped(struct pump *pump, bool for_socket) {
    struct lane *lane = CONTAINER_OF(pump, struct lane, pump);
    advance(lane);
    if (for_socket)
        return deliver(lane->client);
    deliver_soon(lane->client);
    return false;
}

static void on_deadline(uv_timer_t *timer);

/* The timer is only ever brought forward. If its call has ended by then, it finds the next deadline. */
static void expect_deadline(struct client *client, int64_t deadline_ms, int64_t now_ms) {
    if (deadline_ms >= client->deadline_ms)
        return;
    client->deadline_ms = deadline_ms;
    uv_timer_start(&client->deadlines, on_deadline, (uint64_t)max64(1, deadline_ms - now_ms), 0);
}

static void expire(struct client *client, struct api_call *calls, int64_t now_ms) {
    struct api_call *call, *next;
    DL_FOREACH_SAFE (calls, call, next) {
        if (call->deadline_ms > now_ms) {
            expect_deadline(client, call->deadline_ms, now_ms);
            continue;
        }
        struct error err;
        error_set(&err, "%s: no complete answer within %g s", client->endpoint.authority,
                  (double)call->timeout_ms / SECOND_MS);
        fail(call, err.text);
        uv_async_send(&client->wake);
    }
}

static void on_deadline(uv_timer_t *timer) {
    struct client *client = timer->data;
    int64_t now_ms = clock_now().ms;
    client->deadline_ms = NEVER;
    for (size_t i = 0; i < LANES; i++) {
        expire(client, client->lanes[i].waiting, now_ms);
        expire(client, client->lanes[i].running, now_ms);
    }
}

static void ignore(void *context, const struct api_response *response, struct instant now) {
    (void)context;
    (void)response;
    (void)now;
}

static void on_warm(uv_timer_t *timer) {
    struct client *client = timer->data;
    struct api_request request = {
        .method = "GET", .path = "/version", .timeout_ms = (int64_t)3 * SECOND_MS, .lane = LANE_LEDGER, .done = ignore};
    client->api.send(&client->api, &request);
}

static struct api_call *send_request(struct api *api, const struct api_request *request) {
    struct client *client = CONTAINER_OF(api, struct client, api);
    struct api_call *call = client->closing ? NULL : calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->lane = &client->lanes[request->lane];
    client->calls++;
    if (!transfer_init(&call->transfer, request)) {
        destroy(call);
        return NULL;
    }
    uv_ref((uv_handle_t *)&client->wake);
    move(call, &call->lane->waiting);
    advance(call->lane);
    int64_t now_ms = clock_now().ms;
    call->timeout_ms = request->timeout_ms ? request->timeout_ms : DEFAULT_TIMEOUT_MS;
    call->deadline_ms = now_ms + call->timeout_ms;
    expect_deadline(client, call->deadline_ms, now_ms);
    if (request->lane == LANE_LEDGER)
        uv_timer_start(&client->warm, on_warm, WARM_MS, WARM_MS);
    deliver_soon(client);
    return call;
}

static void cancel_call(struct api *api, struct api_call *call) {
    struct client *client = CONTAINER_OF(api, struct client, api);
    if (!call)
        return;
    if (call->lane->waiting)
        uv_async_send(&client->wake);
    destroy(call);
}

static void release(struct client *client) {
    if (--client->handles > 0)
        return;
    credentials_free(&client->credentials);
    endpoint_free(&client->endpoint);
    free(client);
    curl_global_cleanup();
}

static void on_handle_closed(uv_handle_t *handle) {
    release(handle->data);
}

static void on_pump_closed(struct pump *pump) {
    release(CONTAINER_OF(pump, struct lane, pump)->client);
}

static void adopt(struct client *client, uv_handle_t *handle) {
    handle->data = client;
    uv_unref(handle);
    client->handles++;
}

struct client *client_new(uv_loop_t *loop, const struct kubeconfig *config, struct error *err) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        error_set(err, "libcurl cannot start");
        return NULL;
    }
    struct client *client = malloc(sizeof *client);
    if (client)
        *client = (struct client){.api = {send_request, cancel_call}, .credentials = {config}, .deadline_ms = NEVER};
    int cause = client ? uv_async_init(loop, &client->wake, on_wake) : UV_ENOMEM;
    if (cause) {
        error_set(err, "%s", uv_strerror(cause));
        free(client);
        curl_global_cleanup();
        return NULL;
    }
    uv_timer_init(loop, &client->deadlines);
    uv_timer_init(loop, &client->warm);
    adopt(client, (uv_handle_t *)&client->wake);
    adopt(client, (uv_handle_t *)&client->deadlines);
    adopt(client, (uv_handle_t *)&client->warm);
    bool ok = true;
    for (size_t i = 0; i < LANES; i++, client->handles++) {
        struct lane *lane = &client->lanes[i];
        *lane = (struct lane){.client = client, .most = most_running[i]};
        if (pump_init(&lane->pump, loop, on_pumped))
            curl_multi_setopt(lane->pump.multi, CURLMOPT_MAXCONNECTS, (long)lane->most);
        else
            ok = error_no_memory(err);
    }
    if (ok && endpoint_init(&client->endpoint, config, err) &&
        credentials_refresh(&client->credentials, clock_now(), err))
        return client;
    client_close(client);
    return NULL;
}

struct api *client_api(struct client *client) {
    return &client->api;
}

bool client_is_cut_off(const struct client *client) {
    return client->cut_off;
}

static void destroy_all(struct api_call *calls) {
    struct api_call *call, *next;
    DL_FOREACH_SAFE (calls, call, next)
        destroy(call);
}

void client_close(struct client *client) {
    if (!client)
        return;
    client->closing = true;
    destroy_all(client->finished);
    for (size_t i = 0; i < LANES; i++) {
        struct lane *lane = &client->lanes[i];
        destroy_all(lane->waiting);
        destroy_all(lane->running);
        curl_easy_cleanup(lane->spare);
        pump_close(&lane->pump, on_pump_closed);
    }
    uv_close((uv_handle_t *)&client->wake, on_handle_closed);
    uv_close((uv_handle_t *)&client->deadlines, on_handle_closed);
    uv_close((uv_handle_t *)&client->warm, on_handle_closed);
}
