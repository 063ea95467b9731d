#include "cli/shared/policy_dir.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"

enum { MAX_POLICY_FILE = 1 << 20 };

static int is_policy_file(const struct dirent *entry) {
    return *entry->d_name != '.' && str_ends(entry->d_name, ".lua") && !str_ends(entry->d_name, "_spec.lua");
}

static bool read_policy_file(const char *dir, const char *name, struct arena *arena, struct label *file,
                             struct error *err) {
    struct buf text = {0};
    const char *path = arena_printf(arena, "%s/%s", dir, name);
    bool ok = path ? file_read(path, MAX_POLICY_FILE, &text, err) : error_no_memory(err);
    for (size_t at = 0, line = 1, length; ok && at < text.length; at += length) {
        length = text.data[at] ? text_char_length(text.data + at) : 0;
        line += text.data[at] == '\n';
        if (!length)
            ok = error_set(err, "%s:%zu: it is not UTF-8 text; save it as UTF-8", path, line);
    }
    for (const char *at = name; ok && *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            ok = error_set(err, "%s: a ConfigMap takes only names of letters, digits, '-', '_' and '.'", path);
    *file = (struct label){arena_strdup(arena, name), arena_strdup(arena, buf_text(&text))};
    buf_free(&text);
    return ok;
}

bool policy_dir_read(const char *dir, struct arena *arena, struct labels *files, struct error *err) {
    struct dirent **entries;
    int count = scandir(dir, &entries, is_policy_file, alphasort);
    if (count < 0)
        return error_set(err, "%s: %s", dir, strerror(errno));
    *files = (struct labels){ARENA_NEW(arena, struct label, (size_t)count), (size_t)count};
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && (!files->items || read_policy_file(dir, entries[i]->d_name, arena, &files->items[i], err));
        free(entries[i]);
    }
    free(entries);
    return ok && (!arena->failed || error_no_memory(err));
}
