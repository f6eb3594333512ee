/* mayfly-minder PROGRAM [ARGUMENT...]: runs the program, continues it whenever it is stopped, and
 * ends as it does.
 *
 * Only a parent is told of a stop. The keeper outlives its own, and bubblewrap does not listen, so
 * this stands in: above each keeper, and as process 1 of the guest and of the browser. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/scope.h"

/* As shells have them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_SIGNALLED = 128,
};

static volatile pid_t ward;

static void pass_on(int number)
{
    int saved = errno;

    if (ward > 0)
        kill(ward, number);
    errno = saved;
}

static int explain(const char *program)
{
    dprintf(STDERR_FILENO, "mayfly-minder: cannot run %s: %s\n", program, strerror(errno));
    return EXIT_CANNOT_RUN;
}

static int mind(void)
{
    int status;

    /* As process 1 it also reaps orphans. Their stops are no business of ours. */
    for (pid_t pid; (pid = TEMP_FAILURE_RETRY(waitpid(-1, &status, WUNTRACED))) > 0;) {
        if (pid != ward)
            continue;
        if (!WIFSTOPPED(status))
            return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
        kill(ward, SIGCONT);
    }
    return 1;
}

int main(int argc, char **argv)
{
    pid_t self = getpid();

    if (argc < 2) {
        (void)fputs("mayfly-minder is started by Mayfly itself: use `mayfly open`\n", stderr);
        return 2;
    }
    ward = fork();
    if (ward == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == self)
            execvp(argv[1], argv + 1);
        _exit(explain(argv[1]));
    }
    if (ward < 0)
        return explain(argv[1]);
    /* Our copies would hide the program's end from its peers. */
    close_range(STDERR_FILENO + 1, ~0U, 0);
    sigaction(SIGTERM, &(struct sigaction){ .sa_handler = pass_on }, NULL);
    sigaction(SIGINT, &(struct sigaction){ .sa_handler = pass_on }, NULL);
    return mind();
}
