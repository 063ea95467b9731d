/* scratch_folder.h: a temporary working directory for one test at a time. */
#pragma once

void scratch_folder_enter(void);
void scratch_folder_leave(void); /* Removes it and all in it. */

/* Makes the file's own folder if need be. The file is executable. */
void scratch_folder_write(const char *path, const char *text);
