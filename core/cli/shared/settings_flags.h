/* settings_flags.h: the flags that give the engine its settings. `serve` parses its own arguments with them, and the
 * other commands the copy of those in the ConfigMap bursar-settings. */
#pragma once

#include "cli/shared/flags.h"
#include "cluster/settings.h"

enum { SETTINGS_MAX_FLAGS = 32 };

/* What is given, and is not yet in the form of a setting. Starts as {0}. */
struct settings_flags {
    struct strings prefixes, admin_groups, launcher_creators, suffixes, scheduler_users;
    const char *namespace, *operator_user, *policy_settings, *enforcement, *failure_policy, *retention;
    struct flag table[SETTINGS_MAX_FLAGS];
};

struct flag *settings_flags(struct settings_flags *given, struct settings *settings);

/* After parsing: checks what was given and sets it. The other settings stay as they are. */
bool settings_flags_apply(const struct settings_flags *given, struct settings *settings, struct arena *arena,
                          struct error *err);
