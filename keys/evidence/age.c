#include "keys/evidence/age.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/io.h"
#include "common/process.h"
#include "keys/evidence/kept.h"

/* Files in memory stand in for pipes, so that neither side waits for the other. */
static int memory_file(GBytes *content)
{
    AUTO_CLOSE int fd = memfd_create("age", MFD_CLOEXEC);

    if (fd < 0)
        return -errno;
    if (content) {
        int r = io_write_all(fd, g_bytes_get_data(content, NULL), g_bytes_get_size(content));

        if (r < 0)
            return r;
        lseek(fd, 0, SEEK_SET);
    }
    return take_fd(&fd);
}

static int read_back(int fd, GBytes **out)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : io_read_all(fd, KEPT_MAX_MEMBER, out);
}

static GBytes *run(const char *const *argv, GBytes *input, GBytes *extra, struct failure *failure)
{
    AUTO_CLOSE int in = memory_file(input);
    AUTO_CLOSE int out = memory_file(NULL);
    AUTO_CLOSE int errors = memory_file(NULL);
    AUTO_CLOSE int third = memory_file(extra);
    struct spawn spawn = { .argv = argv, .fds = { in, out, errors, third }, .fd_count = 4 };
    g_autoptr(GBytes) output = NULL;
    int status = 0;
    pid_t pid;
    int r = MIN(MIN(in, out), MIN(errors, third));

    r = r < 0 ? r : process_spawn(&spawn, &pid);
    /* The sealer may send no signal, so a stop counts as a failure. */
    if (r == 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, WUNTRACED)) < 0)
        r = -errno;
    r = r ?: read_back(status == 0 ? out : errors, &output);
    if (r < 0) {
        fail_errno(failure, r, "cannot run %s", argv[0]);
        return NULL;
    }
    if (status != 0) {
        const char *said = g_bytes_get_size(output) ? g_bytes_get_data(output, NULL) : "age failed";

        failure_set(failure, 500, "age_failed", "%.*s", (int)strcspn(said, "\n"), said);
        return NULL;
    }
    return g_steal_pointer(&output);
}

GBytes *age_seal(const char *program, const json_t *recipients, GBytes *plain,
                 struct failure *failure)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, program, "--encrypt", NULL);
    for (size_t i = 0; i < json_array_size(recipients); i++)
        g_strv_builder_add_many(builder, "--recipient",
                                json_string_value(json_array_get(recipients, i)), NULL);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return run((const char *const *)argv, plain, NULL, failure);
}

GBytes *age_open(const char *program, GBytes *identity, GBytes *sealed, struct failure *failure)
{
    return run((const char *[]){ program, "--decrypt", "--identity", "/dev/fd/3", NULL }, sealed,
               identity, failure);
}
