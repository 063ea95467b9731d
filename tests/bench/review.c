/* Sends reviews straight to a webhook, one at a time on one connection, and prints its process's CPU time for each, in
 * microseconds. The first answer that lacks TEXT ends the run.
 *
 *     review PID PORT PATH TEMPLATE_FILE TEXT FIRST COUNT [STAND_IN_PORT]
 *
 * Reviews are numbered from FIRST. With STAND_IN_PORT, each one's pod then comes and goes there. */
#include <stdio.h>

#include "tests/bench/template.h"
#include "tests/bench/wire.h"

enum { PID = 1, PORT, PATH, TEMPLATE, TEXT, FIRST, COUNT, STAND_IN_PORT };

static void post(struct wire *wire, const char *path, const char *body, const char *wanted) {
    char first_line[256];
    snprintf(first_line, sizeof first_line, "POST %s?timeout=10s HTTP/1.1", path);
    if (!wire_send(wire, first_line, body) || !wire_read(wire))
        wire_die("%s: no answer", path);
    if (!str_starts(wire->in.data, "HTTP/1.1 200 ") || !strstr(wire->body, wanted))
        wire_die("%s: want 200 with %s, got %s", path, wanted, wire->in.data);
}

int main(int argc, char **argv) {
    if (argc != STAND_IN_PORT && argc != STAND_IN_PORT + 1)
        wire_die("usage: review PID PORT PATH TEMPLATE_FILE TEXT FIRST COUNT [STAND_IN_PORT]");
    static struct wire webhook, stand_in;
    SSL_CTX *context = wire_context(false);
    wire_connect(&webhook, context, wire_number(argv[PORT]));
    if (argv[STAND_IN_PORT])
        wire_connect(&stand_in, context, wire_number(argv[STAND_IN_PORT]));
    const char *template = wire_file(argv[TEMPLATE]);
    int first = wire_number(argv[FIRST]), count = wire_number(argv[COUNT]);
    struct buf text = {0};
    int64_t before_us = wire_cpu_us(wire_number(argv[PID]));
    for (int i = first; i < first + count; i++) {
        template_expand(&text, template, i);
        post(&webhook, argv[PATH], buf_text(&text), argv[TEXT]);
        buf_clear(&text);
        if (stand_in.tls) {
            buf_printf(&text, "/bench/pods/%d", i);
            post(&stand_in, buf_text(&text), "", "");
            buf_clear(&text);
        }
    }
    printf("%.1f\n", (double)(wire_cpu_us(wire_number(argv[PID])) - before_us) / count);
    buf_free(&text);
    return 0;
}
