/* Orders GPUs one claim at a time, and times each from the answer to its create until a watch shows it Bound. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/kinds.h"
#include "tests/bench/session.h"
#include "tests/bench/wire.h"

static const char USAGE[] =
    "Usage: order KUBECONFIG NAMESPACE CLASS COUNT\n"
    "Creates the GPUClaims order-0, order-1 and so on, of one unit each, in an empty namespace.\n"
    "Prints {latencies_us}. COUNT is at most 10000. Gives up after 10 minutes.\n";

enum { KUBECONFIG = 1, NAMESPACE, CLASS, COUNT, MAX_COUNT = 10000 };

struct order {
    char name[32];
    int64_t bound_us; /* 0 until it is. */
};

static void on_event(void *context, const char *type, const cJSON *claim) {
    (void)type;
    struct order *order = context;
    if (!order->bound_us && str_eq(json_text(claim, "metadata.name"), order->name) &&
        str_eq(json_text(claim, "status.phase"), "Bound"))
        order->bound_us = now_us();
}

int main(int argc, char **argv) {
    char *end = NULL;
    long count = argc == COUNT + 1 ? strtol(argv[COUNT], &end, 10) : 0;
    if (count < 1 || count > MAX_COUNT || *end) {
        fputs(USAGE, stderr);
        return 2;
    }
    static struct order order;
    static struct session session = {.on_event = on_event, .context = &order};
    static struct buf path, text; /* All of these live until the process ends. */
    kind_path(&path, GPU_API, "gpuclaims", argv[NAMESPACE], NULL);
    session_open(&session, argv[KUBECONFIG], buf_text(&path));
    printf("{\"latencies_us\":[");
    for (long i = 0; i < count; i++) {
        order.bound_us = 0;
        snprintf(order.name, sizeof order.name, "order-%ld", i);
        buf_clear(&text);
        buf_printf(&text, "{\"apiVersion\":\"" GPU_API "\",\"kind\":\"GPUClaim\",\"metadata\":{\"name\":\"%s\"},",
                   order.name);
        buf_puts(&text, "\"spec\":{\"count\":1");
        json_put_member(&text, "className", argv[CLASS]);
        buf_puts(&text, "}}");
        if (text.failed)
            wire_die("out of memory");
        session_send(&session, "POST", buf_text(&text), "%s", buf_text(&path));
        /* The watch and the answer come on two connections, so either may be first. */
        while (session.unanswered || !order.bound_us)
            session_step();
        printf("%s%" PRId64, i ? "," : "", max64(0, order.bound_us - session.answered_us));
    }
    printf("]}\n");
    return 0;
}
