/* The commands. A row also makes a command's help, manual and completion. */
#pragma once

#include "clients/cli/shell/command.h"

/* Ends with a NULL name. */
extern const struct command commands[];
