#include "tests/support/scratch_folder.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char origin[PATH_MAX], folder[PATH_MAX];

void scratch_folder_enter(void) {
    snprintf(folder, sizeof folder, "%s/bursar-test-XXXXXX", P_tmpdir);
    assert_non_null(getcwd(origin, sizeof origin));
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void scratch_folder_leave(void) {
    assert_int_equal(chdir(origin), 0);
    assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void scratch_folder_write(const char *path, const char *text) {
    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    if (slash && snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path) > 0)
        mkdir(parent, 0700);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
}
