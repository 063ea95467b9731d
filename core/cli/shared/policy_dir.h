/* policy_dir.h: a policy folder as its ConfigMap would hold it: the .lua files directly in it, but for *_spec.lua. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "model/labels.h"

/* Sorted, and in the arena. Fails on a name or a text that a ConfigMap would not take. */
bool policy_dir_read(const char *dir, struct arena *arena, struct labels *files, struct error *err);
