/* The kernel's small text files, in /proc and /sys. */
#pragma once

/* Without the white space around it. Empty if it cannot be read. */
char *setting_read(const char *folder, const char *name);

/* 0 or a negative errno. */
int setting_write(const char *folder, const char *name, const char *text);
