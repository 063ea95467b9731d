/* balance.h: remembers what a GPUBalance says in a few bytes, so that it is written only if that would differ. */
#pragma once

#include "base/json.h"

#define BALANCE_NAME "gpus"

/* Neither counts the time of the write, nor the order of an object's members. */
struct balance_digests {
    uint64_t whole;
    uint64_t exact; /* Of a part that is marked `approximate`, this has only what it is about, and no figure. */
    uint64_t own;   /* What the namespace itself uses and waits for. */
    bool noted;     /* It tells its reader that any part of it may be old. */
};

struct balance_digests balance_digests(const cJSON *status);
