#include "keys/evidence/age.h"

#include <string.h>
#include <sys/wait.h>

#include "common/io.h"
#include "common/process.h"
#include "keys/evidence/chain.h"

char *age_find(const char *name, struct failure *failure)
{
    /* Not the PATH: sessiond and its keepers do not share one, and must agree. */
    static const char *const folders[] = { "/usr/bin", "/usr/local/bin" };

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(folders[i], name, NULL);

        if (access(path, X_OK) == 0)
            return g_steal_pointer(&path);
    }
    failure_set(failure, 503, "host_unsupported",
                "%s is in neither /usr/bin nor /usr/local/bin; install the age package", name);
    return NULL;
}

static GStrv command_for(const char *program, const struct age_options *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    if (options->identity)
        g_strv_builder_add_many(builder, program, "--decrypt", "--identity", AGE_IDENTITY_PATH,
                                NULL);
    else
        g_strv_builder_add_many(builder, program, "--encrypt", NULL);
    for (size_t i = 0; i < json_array_size(options->recipients); i++)
        g_strv_builder_add_many(builder, "--recipient",
                                json_string_value(json_array_get(options->recipients, i)), NULL);
    return g_strv_builder_end(builder);
}

pid_t age_start(const struct age_options *options, int in, int out, int errors,
                struct failure *failure)
{
    g_autofree char *program = age_find("age", failure);

    if (!program)
        return -ENOENT;

    g_auto(GStrv) argv = command_for(program, options);
    AUTO_CLOSE int identity = io_memory_file(options->identity, strlen(options->identity ?: ""));
    struct spawn spawn = { .argv = (const char *const *)argv,
                           .fds = { in, out, errors, identity },
                           .fd_count = 4,
                           .uid = options->uid };
    pid_t pid = 0;
    int r = identity < 0 ? identity : process_spawn(&spawn, &pid);
    return r < 0 ? fail_errno(failure, r, "cannot run %s", program) : pid;
}

/* Fills `said` with the output or, if `*status` is not 0, with the complaint. */
static int await_age(pid_t pid, int out, int errors, int *status, GBytes **said)
{
    /* The sealer may send no signal, so a stop counts as a failure. */
    if (TEMP_FAILURE_RETRY(waitpid(pid, status, WUNTRACED)) < 0)
        return -errno;

    int fd = *status == 0 ? out : errors;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : io_read_all(fd, CHAIN_MAX_MEMBER, said);
}

int age_run(const struct age_options *options, GBytes *input, GBytes **output,
            struct failure *failure)
{
    /* Files in memory stand in for pipes, so that neither side waits for the other. */
    AUTO_CLOSE int in = io_memory_file(g_bytes_get_data(input, NULL), g_bytes_get_size(input));
    AUTO_CLOSE int out = io_memory_file(NULL, 0);
    AUTO_CLOSE int errors = io_memory_file(NULL, 0);
    g_autoptr(GBytes) said = NULL;
    int status = 0;
    int r = MIN(in, MIN(out, errors));

    if (r < 0)
        return fail_errno(failure, r, "cannot run age");

    pid_t pid = age_start(options, in, out, errors, failure);
    if (pid < 0)
        return pid;
    r = await_age(pid, out, errors, &status, &said);
    if (r < 0)
        return fail_errno(failure, r, "cannot run age");
    if (status != 0) {
        const char *text = g_bytes_get_size(said) ? g_bytes_get_data(said, NULL) : "age failed";

        return refuse(failure, 500, "age_failed", "%.*s", (int)strcspn(text, "\n"), text);
    }
    *output = g_steal_pointer(&said);
    return 0;
}
