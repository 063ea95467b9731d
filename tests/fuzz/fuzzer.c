/* libFuzzer's entry points. FUZZ_TARGET names the target, and FUZZ_UNPACK a folder for its seeds and corpus. */
#include <stdio.h>
#include <stdlib.h>

#include "base/json_scan.h"
#include "base/text.h"
#include "tests/fuzz/targets.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t most);

static const struct target *target = targets;

static void unpack(const char *bytes, size_t length) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%llx", getenv("FUZZ_UNPACK"), (unsigned long long)text_digest(bytes, length));
    FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0, "cannot write %s", path);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    while (!str_eq(target->name, getenv("FUZZ_TARGET")))
        REQUIRE(++target < targets + TARGET_COUNT, "FUZZ_TARGET names no target");
    if (getenv("FUZZ_UNPACK")) {
        target_each_seed(target, unpack);
        target_each_kept(target, unpack);
        exit(0);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    target->run((const char *)bytes, length);
    return 0;
}

struct place {
    size_t start, end;
};

/* Some member's value. Empty if none was found. */
static struct place any_value(const char *text, size_t length, uint64_t *random) {
    size_t from = random_next(random) % (length + 1);
    const char *colon = memmem(text + from, length - from, "\":", 2);
    struct json_scan scan = {colon ? colon + 2 : text + length, .end = text + length};
    size_t start = (size_t)(scan.at - text);
    return (struct place){start, start + json_value_length(&scan)};
}

static void put_other(struct buf *out, const char *text, size_t length, struct place old, uint64_t *random) {
    static const char *const odd[] = {
        "null",
        "true",
        "false",
        "0",
        "-1",
        "1",
        "3",
        "0.5",
        "257",
        "2147483647",
        "4294967296",
        "9223372036854775807",
        "-9223372036854775808",
        "1e19",
        "1e999",
        "[]",
        "{}",
        "[null]",
        "[{}]",
        "[[]]",
        "[\"\"]",
        "{\"\":{}}",
        "\"\"",
        "\"0\"",
        "\"2\"",
        "\"9223372036854775\"",
        "\"9223372036854775807m\"",
        "\"1m\"",
        "\"200%\"",
        "\"\\u0000\"",
        "\"a b\\n%,=\"",
        "\"..\"",
        "\"0001-01-01T00:00:00Z\"",
        "\"9999-12-31T23:59:59Z\"",
        "\"2027-01-15T07:59:59Z\"",
    };
    const char *value = text + old.start;
    size_t size = old.end - old.start, quotes = *value == '"' && size > 1;
    struct place other = any_value(text, length, random);
    uint8_t inside[512];
    switch (random_next(random) % 6) {
    case 0:
    case 1:
        buf_puts(out, odd[random_next(random) % ARRAY_LEN(odd)]);
        break;
    case 2:
        buf_add(out, text + other.start, other.end - other.start);
        break;
    case 3: /* A longer text, or its items again. */
        if (size > 2 && strchr("\"[{", *value)) {
            buf_add(out, value, size - 1);
            for (int times = random_next(random) % 4 ? 1 : 40; times--;)
                buf_printf(out, "%s%.*s", quotes ? "" : ",", (int)size - 2, value + 1);
            buf_putc(out, value[size - 1]);
            break;
        }
        /* fall through */
    default:
        size = (size_t)min64((int64_t)(size - 2 * quotes), sizeof inside);
        memcpy(inside, value + quotes, size);
        buf_add(out, "\"", quotes);
        buf_add(out, inside, LLVMFuzzerMutate(inside, size, sizeof inside));
        buf_add(out, "\"", quotes);
    }
}

/* Most changes of bytes leave no JSON, and so test only the parser. Three times in four, a whole value is changed. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t most, unsigned seed) {
    uint64_t random = seed;
    const char *text = (const char *)bytes;
    struct place old = target->json && random_next(&random) % 4 ? any_value(text, length, &random) : (struct place){0};
    if (old.start == old.end)
        return LLVMFuzzerMutate(bytes, length, most);
    struct buf out = {0};
    buf_add(&out, text, old.start);
    put_other(&out, text, length, old, &random);
    buf_add(&out, text + old.end, length - old.end);
    if (out.length <= most)
        memcpy(bytes, out.data, length = out.length);
    buf_free(&out);
    return length;
}
