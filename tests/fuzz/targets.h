/* targets.h: what is fuzzed. A target takes any bytes, and aborts if a property does not hold.
 *
 * Seeds and the corpus are one file a target. A line `%%` ends each input, and %%XX stands for a byte. */
#pragma once

#include "tests/fuzz/world.h"

typedef void input_fn(const char *bytes, size_t length);

struct target {
    const char *name;
    input_fn *run;
    void (*make_seeds)(input_fn *each); /* Optional: more than seeds/NAME has. */
    bool json;                          /* Its inputs are mostly JSON. */
};

enum { TARGET_COUNT = 8 };
extern const struct target targets[TARGET_COUNT];

void target_each_seed(const struct target *target, input_fn *each);
void target_each_kept(const struct target *target, input_fn *each); /* The corpus. */

input_fn fuzz_review, fuzz_stream;
void review_seeds(input_fn *each);
void stream_seeds(input_fn *each);
