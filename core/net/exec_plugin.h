/* exec_plugin.h: runs a kubeconfig's credential plugin. It blocks, since a plugin may be talking to the user.
 * One that has no terminal is killed after a minute. Ownership: the strings of the result live in the arena. */
#pragma once

#include "net/kubeconfig.h"

struct exec_credential {
    const char *token, *certificate, *key; /* A token, a pair, or both. */
    int64_t expires_unix_ms;               /* NEVER if the plugin does not say. */
};

bool exec_plugin_run(const struct kubeconfig *config, struct arena *arena, struct exec_credential *out,
                     struct error *err);
