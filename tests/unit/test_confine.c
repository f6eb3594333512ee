#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/confine.h"
#include "common/fields.h"

/* The errno that `attempt` meets in a child, or 0. */
static int outcome(int (*attempt)(void), bool confined)
{
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        struct failure failure;

        if (confined && confine(&(struct confinement){ NAMES("/etc/group") }, &failure) < 0)
            _exit(255);
        _exit(attempt() < 0 ? errno : 0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void assert_only_confinement_stops(int (*attempt)(void), int error)
{
    assert_int_equal(outcome(attempt, false), 0);
    assert_int_equal(outcome(attempt, true), error);
}

static int read_a_listed_file(void)
{
    return open("/etc/group", O_RDONLY | O_CLOEXEC);
}

static int read_another_file(void)
{
    return open("/etc/passwd", O_RDONLY | O_CLOEXEC);
}

static int write_a_file(void)
{
    return open("/dev/null", O_WRONLY | O_CLOEXEC);
}

static int make_a_socket(void)
{
    return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

static int become_dumpable(void)
{
    return prctl(PR_SET_DUMPABLE, 1);
}

static void landlock_hides_every_file_that_is_not_listed(void **state)
{
    assert_int_equal(outcome(read_a_listed_file, true), 0);
    assert_only_confinement_stops(read_another_file, EACCES);
    assert_only_confinement_stops(write_a_file, EACCES);
}

static void seccomp_refuses_every_call_that_is_not_listed(void **state)
{
    assert_only_confinement_stops(make_a_socket, EPERM);
    assert_only_confinement_stops(become_dumpable, EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(landlock_hides_every_file_that_is_not_listed),
        cmocka_unit_test(seccomp_refuses_every_call_that_is_not_listed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
