/* new.c: `bursar policy new`. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/shared/command.h"
#include "lua/embedded.h"
#include "lua/policy.h"

EMBED_FILE(scaffold_spec, "policies/scaffold/spec.in");
EMBED_FILE(scaffold_busted, "policies/scaffold/busted.in");
EMBED_FILE(scaffold_luarc, "policies/scaffold/luarc.json");
EMBED_FILE(scaffold_policy_types, "lua/types/policy.lua");
EMBED_FILE(scaffold_workload_types, "lua/types/workloads.lua");
EMBED_FILE(scaffold_message_types, "lua/types/messages.lua");

#define PLACEHOLDER "@MODULE_DIR@"

static const struct command_help HELP = {
    "Makes a policy folder: the four starter files, a spec that passes under plain `busted`, and annotations for\n"
    "lua-language-server. A file that exists is kept as it is.",
    "DIR", 1, 1, "bursar policy new my-policy && cd my-policy && busted\n"};

/* The folder of bursar.so: in a build tree, or under the prefix that this program is installed in. */
static bool find_module(char folder[PATH_MAX], struct arena *arena) {
    static const char *const places[] = {"lua", "../lua", "../lib/bursar", "../lib/lua/5.4"};
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        const char *module =
            arena_printf(arena, "%.*s/%s/bursar.so", (int)(strrchr(program, '/') - program), program, places[i]);
        if (module && realpath(module, folder)) {
            *strrchr(folder, '/') = '\0';
            return true;
        }
    }
    return false;
}

static void put_configuration(struct buf *out, const char *folder) {
    const char *place = strstr(scaffold_busted, PLACEHOLDER);
    buf_add(out, scaffold_busted, (size_t)(place - scaffold_busted));
    buf_putc(out, '"');
    for (const unsigned char *at = (const unsigned char *)folder; *at; at++)
        buf_printf(out, *at < ' ' || *at == '"' || *at == '\\' ? "\\%03d" : "%c", *at);
    buf_printf(out, "\"%s", place + strlen(PLACEHOLDER));
}

static bool create(const char *dir, struct label file, struct arena *arena, struct error *err) {
    char *path = arena_printf(arena, "%s%s%s", dir, str_ends(dir, "/") ? "" : "/", file.key);
    if (!path)
        return error_no_memory(err);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) && errno != EEXIST)
            return error_set(err, "%s: %s", path, strerror(errno));
        *slash = '/';
    }
    FILE *out = fopen(path, "wxe");
    if (!out && errno != EEXIST)
        return error_set(err, "%s: %s", path, strerror(errno));
    if (out) {
        bool written = fputs(file.value, out) >= 0;
        if (fclose(out) || !written) {
            error_set(err, "%s: %s", path, strerror(errno));
            unlink(path); /* Or the next run would keep half a file. */
            return false;
        }
    }
    output_print(stdout, out ? COLOUR_NONE : COLOUR_YELLOW, "%s %s\n", out ? "created" : "kept   ", path);
    return true;
}

int command_policy_new(struct invocation *call, struct error *err) {
    if (!command_parse(call, &HELP, (struct flag[]){{0}}, err))
        return call->status;
    const char *dir = call->operand;
    char folder[PATH_MAX];
    bool found = find_module(folder, &call->arena);
    struct buf busted = {0};
    put_configuration(&busted, found ? folder : "/usr/local/lib/bursar");
    const struct label tools[] = {{"policy_spec.lua", scaffold_spec},
                                  {".busted", buf_text(&busted)},
                                  {".luarc.json", scaffold_luarc},
                                  {"types/policy.lua", scaffold_policy_types},
                                  {"types/messages.lua", scaffold_message_types},
                                  {"types/workloads.lua", scaffold_workload_types}};
    struct labels starter = policy_starter_files();
    bool ok = (*dir || error_set(err, "DIR is empty")) && (!busted.failed || error_no_memory(err));
    for (size_t i = 0; ok && i < starter.count + ARRAY_LEN(tools); i++)
        ok = create(dir, i < starter.count ? starter.items[i] : tools[i - starter.count], &call->arena, err);
    buf_free(&busted);
    if (!ok)
        return EXIT_USAGE;
    if (!found)
        output_print(stderr, COLOUR_YELLOW,
                     "warning: bursar.so is not installed with this program; set BURSAR_MODULE_DIR to its folder\n");
    output_print(stdout, COLOUR_NONE,
                 "\nEdit the rules, run `busted` in %s, and ship them with `bursar policy push %s`.\n", dir, dir);
    return EXIT_YES;
}
