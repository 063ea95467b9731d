#include "lua/embedded.h"

#include "lua/policy.h"

#define EMBED(folder, file) EMBED_FILE(embedded_##folder##_##file, "policies/" #folder "/" #file ".lua")

#define EMBED_FOLDER(folder)                              \
    EMBED(folder, admission);                             \
    EMBED(folder, budgets);                               \
    EMBED(folder, messages);                              \
    EMBED(folder, taints);                                \
    static struct label folder##_files[] = {              \
        {"admission.lua", embedded_##folder##_admission}, \
        {"budgets.lua", embedded_##folder##_budgets},     \
        {"messages.lua", embedded_##folder##_messages},   \
        {"taints.lua", embedded_##folder##_taints},       \
    }

EMBED_FOLDER(default);
EMBED_FOLDER(starter);

struct labels embedded_shipped_files(void) {
    return (struct labels){default_files, ARRAY_LEN(default_files)};
}

struct labels policy_starter_files(void) {
    return (struct labels){starter_files, ARRAY_LEN(starter_files)};
}
