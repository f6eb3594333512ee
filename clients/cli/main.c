/* mayfly: the command line. commands.c has the table of commands. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clients/cli/commands.h"
#include "clients/cli/output.h"
#include "common/fields.h"
#include "common/text.h"

static void print_overview(void)
{
    say("Mayfly gives an agent an encrypted desktop that lives for one task.");
    printf("\nUsage: mayfly COMMAND [ID] [ARGUMENT]... [--json]\n\n");
    for (const struct command *command = commands; command->name; command++)
        printf("  %-10s %s\n", command->name, command->summary);
    printf("\nAn ID may be a prefix, or left out when one session is open.\n"
           "MAYFLY_STATE_DIR, or MAYFLY_URL with MAYFLY_TOKEN, selects the daemon.\n"
           "`mayfly help COMMAND` shows a command's options and examples.\n");
}

static char *usage_of(const struct command *command)
{
    return g_strchomp(g_strdup_printf("mayfly %s%s %s", command->name,
                                      command->traits & IN_SESSION ? " [ID]" : "", command->usage));
}

static void print_options(const struct option *options)
{
    for (const struct option *option = options; option && option->name; option++) {
        g_autofree char *form = g_strdup_printf("--%s %s", option->name, option->value ?: "");

        if (option->letter)
            printf("  -%c, %-28s %s\n", option->letter, form, option->help);
        else
            printf("      %-28s %s\n", form, option->help);
    }
}

static void print_help(const struct command *command)
{
    g_autofree char *usage = usage_of(command);
    g_auto(GStrv) examples = g_strsplit(command->examples, "\n", -1);

    printf("%s.\n\nUsage: %s [OPTION]...\n\n", command->summary, usage);
    print_options(command->options);
    print_options(command->traits & IN_SESSION ? session_options : NULL);
    print_options(common_options);
    printf("\nExamples:\n");
    for (char **example = examples; *example; example++)
        printf("  %s\n", *example);
}

static const struct command *find_command(const char *name, struct failure *failure)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, TRUE);

    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(command->name, name) == 0)
            return command;
        g_ptr_array_add(names, (void *)command->name);
    }

    const char *nearest = text_nearest(name, (const char *const *)names->pdata);
    if (nearest)
        failure_set(failure, 400, "usage", "unknown command \"%s\"; did you mean \"%s\"?", name,
                    nearest);
    else
        failure_set(failure, 400, "usage", "unknown command \"%s\"; `mayfly help` lists them",
                    name);
    return NULL;
}

static int report(const struct invocation *invocation, const struct failure *failure)
{
    bool misused = strcmp(failure->code, "usage") == 0;

    remark("mayfly: %s", failure->message);
    if (misused && invocation->command) {
        g_autofree char *usage = usage_of(invocation->command);

        remark("Usage: %s (see --help)", usage);
    }
    if (invocation->json) {
        json_auto_t *error = json_pack("{s:o}", "error", failure_json(failure));

        say_json(error);
    }
    return misused ? EXIT_MISUSE : EXIT_FAILURE;
}

static int run(struct invocation *invocation, char **arguments, struct failure *failure)
{
    bool wants_help = g_strv_contains(NAMES("help", "--help", "-h"), arguments[0]);

    if (wants_help && !arguments[1]) {
        print_overview();
        return EXIT_SUCCESS;
    }
    if (g_strv_contains(NAMES("version", "--version"), arguments[0])) {
        say("mayfly " MAYFLY_VERSION);
        return EXIT_SUCCESS;
    }
    invocation->command = find_command(arguments[wants_help], failure);
    if (!invocation->command)
        return -EINVAL;

    int r = invocation_parse(invocation, wants_help ? (char **)NAMES("--help") : arguments + 1,
                             failure);
    if (r < 0)
        return r;
    if (!option_given(invocation, "help"))
        return invocation->command->run(invocation, failure);
    print_help(invocation->command);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    bool json_first = argc > 2 && strcmp(argv[1], "--json") == 0;
    struct invocation invocation = { .json = json_first };
    struct failure failure = { 0 };

    if (argc < 2) {
        print_overview();
        return EXIT_MISUSE;
    }

    int r = run(&invocation, argv + 1 + json_first, &failure);
    if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        r = refuse(&failure, 500, "internal", "cannot write to standard output");
    if (r < 0)
        r = report(&invocation, &failure);
    invocation_clear(&invocation);
    return r;
}
