/* The help, the manual page and the shells' completion, all from the table of commands. */
#pragma once

#include "clients/cli/shell/command.h"

/* Every option that the command takes, as `struct option *`. */
GPtrArray *help_options(const struct command *command);
char *help_usage(const struct command *command);

void help_print_overview(void);
void help_print(const struct command *command);
void help_print_manual(void);

/* `words` follow "mayfly", up to the one being typed. Prints a line for each candidate, with a tab
 * before its description, and ":files" if a file's name would do too. */
void complete_print(char **words);
