/* A closed-loop load on a sandbox's API server: each client keeps one connection open, and sends its next request as
 * soon as it has an answer. The first answer that is not the expected one ends the run. */
#include <curl/curl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "tests/bench/template.h"

static const char USAGE[] = "Usage: load --sandbox DIR --path PATH --status CODE [OPTION]...\n"
                            "  --post FILE     send this JSON; without it or --patch, the requests are DELETEs\n"
                            "  --patch FILE    send this strategic merge patch\n"
                            "  --text TEXT     what every answer must contain\n"
                            "  --count N       requests in all (1; at most 100000)\n"
                            "  --warm-up N     how many of the first ones are not timed (0)\n"
                            "  --clients N     requests under way at once (1; at most 64)\n"
                            "  --cpu-of PID    add up this process's CPU time (repeatable)\n"
                            "In PATH and FILE, <n> is the request's number from 0, and <n%M> is its remainder by M.\n"
                            "Prints {requests, latencies_us, cpu_us, own_cpu_us}. Gives up after 10 minutes.\n";

enum { MAX_COUNT = 100000, MAX_CLIENTS = 64, MAX_PIDS = 32, MAX_FILE = 1 << 20 };
enum { REQUEST_SECONDS = 60, RUN_SECONDS = 600 };

struct plan {
    const char *sandbox, *path, *post, *patch, *text;
    long status, count, warm_up, clients;
    clockid_t cpu_clocks[MAX_PIDS];
    size_t cpu_clock_count;
};

struct client {
    CURL *curl;
    long number;
    int64_t sent_us;
    struct buf url, body, answer;
};

struct run {
    struct plan plan;
    struct buf server, ca_path, body, latencies;
    struct curl_slist *headers;
    CURLM *multi;
    struct client clients[MAX_CLIENTS];
    long sent, answered;
};

static int64_t read_us(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static int64_t watched_cpu_us(const struct plan *plan) {
    int64_t sum = 0;
    for (size_t i = 0; i < plan->cpu_clock_count; i++)
        sum += read_us(plan->cpu_clocks[i]);
    return sum;
}

static bool read_number(const char *text, long least, long most, long *number, struct error *err) {
    char *end = NULL;
    *number = strtol(text, &end, 10);
    return (*text && !*end && *number >= least && *number <= most) ||
           error_set(err, "want a number from %ld to %ld, not \"%s\"", least, most, text);
}

static bool watch_cpu(struct plan *plan, const char *text, struct error *err) {
    long pid = 0;
    if (plan->cpu_clock_count == MAX_PIDS)
        return error_set(err, "at most %d processes", MAX_PIDS);
    return read_number(text, 1, INT32_MAX, &pid, err) &&
           (clock_getcpuclockid((pid_t)pid, &plan->cpu_clocks[plan->cpu_clock_count++]) == 0 ||
            error_set(err, "there is no process %ld", pid));
}

static bool read_plan(int argc, char **argv, struct plan *plan, struct error *err) {
    enum { SANDBOX, PATH, POST, PATCH, TEXT, STATUS, COUNT, WARM_UP, CLIENTS, CPU_OF };
    static const struct option options[] = {
        {"sandbox", 1, NULL, SANDBOX},
        {"path", 1, NULL, PATH},
        {"post", 1, NULL, POST},
        {"text", 1, NULL, TEXT},
        {"status", 1, NULL, STATUS},
        {"count", 1, NULL, COUNT},
        {"warm-up", 1, NULL, WARM_UP},
        {"clients", 1, NULL, CLIENTS},
        {"cpu-of", 1, NULL, CPU_OF},
        {"patch", 1, NULL, PATCH},
        {0},
    };
    *plan = (struct plan){.text = "", .count = 1, .clients = 1};
    const char **texts[] = {&plan->sandbox, &plan->path, &plan->post, &plan->patch, &plan->text};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option > CPU_OF)
            return error_set(err, "bad option");
        if (option <= TEXT)
            *texts[option] = optarg;
        else if ((option == STATUS && !read_number(optarg, 100, 599, &plan->status, err)) ||
                 (option == COUNT && !read_number(optarg, 1, MAX_COUNT, &plan->count, err)) ||
                 (option == WARM_UP && !read_number(optarg, 0, MAX_COUNT, &plan->warm_up, err)) ||
                 (option == CLIENTS && !read_number(optarg, 1, MAX_CLIENTS, &plan->clients, err)) ||
                 (option == CPU_OF && !watch_cpu(plan, optarg, err)))
            return error_wrap(err, "--%s", options[option].name);
    }
    if (optind < argc)
        return error_set(err, "unexpected argument \"%s\"", argv[optind]);
    if (!plan->sandbox || !plan->path || !plan->status)
        return error_set(err, "--sandbox, --path and --status are required");
    if (plan->post && plan->patch)
        return error_set(err, "give --post or --patch, not both");
    return *plan->path == '/' || error_set(err, "--path must start with /");
}

static bool read_sandbox_file(const struct plan *plan, const char *name, struct buf *out, struct error *err) {
    struct buf path = {0};
    buf_printf(&path, "%s/%s", plan->sandbox, name);
    bool ok = file_read(buf_text(&path), MAX_FILE, out, err);
    buf_free(&path);
    return ok;
}

static bool is_loopback(const char *server) {
    static const char prefix[] = "https://127.0.0.1:";
    long port = 0;
    return str_starts(server, prefix) && read_number(server + strlen(prefix), 1, UINT16_MAX, &port, NULL);
}

static bool add_header(struct run *run, const char *header) {
    struct curl_slist *headers = curl_slist_append(run->headers, header);
    if (headers)
        run->headers = headers;
    return headers != NULL;
}

static bool prepare(struct run *run, struct error *err) {
    const struct plan *plan = &run->plan;
    const char *body = str_or(plan->post, plan->patch);
    const char *type =
        plan->patch ? "Content-Type: application/strategic-merge-patch+json" : "Content-Type: application/json";
    if (!read_sandbox_file(plan, "server", &run->server, err) || (body && !file_read(body, MAX_FILE, &run->body, err)))
        return false;
    if (!is_loopback(buf_text(&run->server)))
        return error_set(err, "the server must be https://127.0.0.1:PORT, not \"%s\"", buf_text(&run->server));
    buf_printf(&run->ca_path, "%s/ca.crt", plan->sandbox);
    run->multi = curl_multi_init();
    struct buf authorization = {0};
    buf_puts(&authorization, "Authorization: Bearer ");
    bool ok = read_sandbox_file(plan, "admin.token", &authorization, err) &&
              ((run->multi && add_header(run, buf_text(&authorization)) && add_header(run, type) &&
                add_header(run, "Expect:")) ||
               error_no_memory(err));
    buf_free(&authorization);
    return ok;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *answer) {
    buf_add(answer, bytes, size * count);
    return size * count;
}

static bool open_client(struct run *run, struct client *client, struct error *err) {
    CURL *curl = client->curl = curl_easy_init();
    if (!curl)
        return error_no_memory(err);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, client);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_CAINFO, buf_text(&run->ca_path));
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, run->headers);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, run->plan.post ? "POST" : run->plan.patch ? "PATCH" : "DELETE");
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &client->answer);
    return true;
}

static bool send_next(struct run *run, struct client *client, struct error *err) {
    if (run->sent == run->plan.count)
        return true;
    client->number = run->sent++;
    buf_clear(&client->url);
    buf_clear(&client->body);
    buf_clear(&client->answer);
    buf_puts(&client->url, buf_text(&run->server));
    template_expand(&client->url, run->plan.path, client->number);
    template_expand(&client->body, buf_text(&run->body), client->number);
    if (client->url.failed || client->body.failed)
        return error_no_memory(err);
    curl_easy_setopt(client->curl, CURLOPT_URL, buf_text(&client->url));
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, buf_text(&client->body));
    client->sent_us = read_us(CLOCK_MONOTONIC);
    return curl_multi_add_handle(run->multi, client->curl) == CURLM_OK || error_no_memory(err);
}

static bool on_answer(struct run *run, CURL *curl, CURLcode result, struct error *err) {
    int64_t now_us = read_us(CLOCK_MONOTONIC);
    struct client *client = NULL;
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_PRIVATE, (char **)&client);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(run->multi, curl);
    if (result != CURLE_OK)
        return error_set(err, "request %ld: %s", client->number, curl_easy_strerror(result));
    if (status != run->plan.status || !strstr(buf_text(&client->answer), run->plan.text))
        return error_set(err, "request %ld: want %ld with \"%s\", got %ld: %s", client->number, run->plan.status,
                         run->plan.text, status, buf_text(&client->answer));
    if (client->number >= run->plan.warm_up)
        buf_printf(&run->latencies, "%s%" PRId64, run->latencies.length ? "," : "", now_us - client->sent_us);
    run->answered++;
    return send_next(run, client, err);
}

static bool send_all(struct run *run, struct error *err) {
    int64_t deadline_us = read_us(CLOCK_MONOTONIC) + (int64_t)RUN_SECONDS * 1000000;
    curl_multi_setopt(run->multi, CURLMOPT_MAXCONNECTS, (long)MAX_CLIENTS);
    for (long i = 0; i < run->plan.clients; i++)
        if (!open_client(run, &run->clients[i], err) || !send_next(run, &run->clients[i], err))
            return false;
    while (run->answered < run->plan.count) {
        int left = 0;
        CURLMcode code = curl_multi_poll(run->multi, NULL, 0, 1000, NULL);
        if (code != CURLM_OK || (code = curl_multi_perform(run->multi, &left)) != CURLM_OK)
            return error_set(err, "%s", curl_multi_strerror(code));
        for (const CURLMsg *message; (message = curl_multi_info_read(run->multi, &left));)
            if (!on_answer(run, message->easy_handle, message->data.result, err))
                return false;
        if (read_us(CLOCK_MONOTONIC) > deadline_us)
            return error_set(err, "only %ld answers in %d s", run->answered, RUN_SECONDS);
    }
    return !run->latencies.failed || error_no_memory(err);
}

int main(int argc, char **argv) {
    static struct run run; /* Lives until the process ends. */
    struct error err;
    if (!read_plan(argc, argv, &run.plan, &err)) {
        fprintf(stderr, "load: %s\n%s", err.text, USAGE);
        return 2;
    }
    bool ok = prepare(&run, &err);
    int64_t cpu_us = watched_cpu_us(&run.plan), own_cpu_us = read_us(CLOCK_PROCESS_CPUTIME_ID);
    if (!ok || !send_all(&run, &err)) {
        fprintf(stderr, "load: %s: %s\n", run.plan.path, err.text);
        return 1;
    }
    printf("{\"requests\":%ld,\"latencies_us\":[%s],\"cpu_us\":%" PRId64 ",\"own_cpu_us\":%" PRId64 "}\n", run.answered,
           buf_text(&run.latencies), watched_cpu_us(&run.plan) - cpu_us,
           read_us(CLOCK_PROCESS_CPUTIME_ID) - own_cpu_us);
    return 0;
}
