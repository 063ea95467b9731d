#include "lua/embedded.h"

#include "lua/policy.h"

#define EMBED(folder, file) EMBED_FILE(embedded_##folder##_##file, "policies/" #folder "/" #file ".lua")

#define FILE_OF(folder, file) \
    { #file ".lua", embedded_##folder##_##file }

EMBED(default, admission);
EMBED(default, budgets);
EMBED(default, messages);
EMBED(default, queue);
EMBED(default, taints);
static struct label default_files[] = {FILE_OF(default, admission), FILE_OF(default, budgets),
                                       FILE_OF(default, messages), FILE_OF(default, queue), FILE_OF(default, taints)};

EMBED(starter, admission);
EMBED(starter, budgets);
EMBED(starter, messages);
EMBED(starter, taints);
static struct label starter_files[] = {FILE_OF(starter, admission), FILE_OF(starter, budgets),
                                       FILE_OF(starter, messages), FILE_OF(starter, taints)};

EMBED(default, workloads);

const char *embedded_shipped_workloads(void) {
    return embedded_default_workloads;
}

struct labels embedded_shipped_files(void) {
    return (struct labels){default_files, ARRAY_LEN(default_files)};
}

struct labels policy_starter_files(void) {
    return (struct labels){starter_files, ARRAY_LEN(starter_files)};
}
