/* session.h: requests and one watch on a sandbox's API server, for a benchmark that is written as a sequence of steps.
 * Errors: whatever goes wrong ends the program, a request that is not answered with success too. */
#pragma once

#include "base/json.h"
#include "net/client.h"
#include "sync/split.h"

enum { SESSION_MOST_REQUESTS = 16 };

struct session {
    struct api *api;
    const char *path;
    char position[24]; /* The last resourceVersion that the watch has shown. */
    struct split split;
    void (*on_event)(void *context, const char *type, const cJSON *object);
    void *context;
    bool watching;
    long sent, unanswered;
    int64_t answered_us; /* Of the last answer. */
};

int64_t now_us(void);

/* Returns once a watch is open that shows the changes under `path`, which is borrowed. It lasts 10 minutes. */
void session_open(struct session *session, const char *kubeconfig_path, const char *path);

/* Does not wait for the answer, only for fewer than SESSION_MOST_REQUESTS to be under way. A PATCH is a merge patch. */
void session_send(struct session *session, const char *method, const char *body, const char *path_format, ...)
    __attribute__((format(printf, 4, 5)));
void session_step(void); /* Waits until something has happened. */
