#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/process.h"

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "serve") != 0) {
        (void)fputs("usage: mayfly serve [OPTION]...\n", stderr);
        return 2;
    }
    argv[1] = process_installed_path("libexec/mayfly/sessiond");
    execv(argv[1], argv + 1);
    perror(argv[1]);
    return 1;
}
