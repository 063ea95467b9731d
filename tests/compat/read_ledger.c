/* read_ledger UID GENERATION DATA: opens the text of a ledger as a replica does, and prints what it understood: the
 * floors, and each hold as it would write it now. A fact that it skipped is therefore missing. */
#include <stdio.h>
#include <stdlib.h>

#include "ledger/page.h"

static bool print_hold(const char *line, size_t length, struct error *err) {
    bool no_memory;
    struct arena arena = {0};
    struct facts facts;
    struct hold *read = hold_parse(line, length, &no_memory, err), *again = NULL;
    if (read && facts_parse(read->facts, &arena, &facts, err))
        again = hold_new(read->id, &read->subject, &facts, &no_memory, err);
    bool ok = again && puts(again->line) >= 0;
    free(again);
    free(read);
    arena_free(&arena);
    return ok;
}

int main(int argc, char **argv) {
    struct floors floors;
    const char *holds = NULL;
    if (argc != 4 || page_read_head(argv[3], argv[1], strtoll(argv[2], NULL, 10), &floors, &holds) != SEAL_INTACT) {
        fputs("the seal is not intact\n", stderr);
        return 1;
    }
    putchar('F');
    for (size_t i = 0; i < floors.count; i++)
        printf(" %s=%s", floors.items[i].resource, rv_format(floors.items[i].rv).text);
    putchar('\n');
    for (const char *end; (end = strchr(holds, '\n')); holds = end + 1) {
        struct error err = {""};
        if (!print_hold(holds, (size_t)(end - holds), &err)) {
            fprintf(stderr, "%s\n", err.text);
            return 1;
        }
    }
    return 0;
}
