#include "common/confine.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Opening is listed because Landlock decides what can be opened. */
static const char everyday_calls[] =
    "brk mmap munmap mremap mprotect madvise mlock mlock2 munlock membarrier futex rseq "
    "set_robust_list sched_yield sched_getaffinity gettid getpid getuid geteuid getgid getegid "
    "exit exit_group restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
    "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday getrandom uname sysinfo "
    "read readv pread64 preadv write writev pwrite64 pwritev lseek close dup dup2 dup3 fcntl "
    "fstat newfstatat statx fstatfs access faccessat openat getdents64 pipe2 eventfd2 poll ppoll "
    "select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait timerfd_create "
    "timerfd_settime sendmsg recvmsg sendto recvfrom shutdown getsockopt setsockopt getsockname "
    "getpeername";

static int forbid_dumps(const struct confinement *confinement)
{
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return -errno;
    return 0;
}

static int forbid_new_privileges(const struct confinement *confinement)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;
}

static int allow_path(int ruleset, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;

    struct landlock_path_beneath_attr rule = { LANDLOCK_ACCESS_FS_READ_FILE | access, fd };
    if (S_ISDIR(status.st_mode))
        rule.allowed_access |= LANDLOCK_ACCESS_FS_READ_DIR;
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0
               ? -errno
               : 0;
}

static int hide_files(const struct confinement *confinement)
{
    enum {
        TRUNCATE_SINCE_ABI = 3,
        ACCESS_FS_TRUNCATE = 1 << 14
    };
    struct landlock_ruleset_attr handled = { (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1 };

    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) >=
        TRUNCATE_SINCE_ABI)
        handled.handled_access_fs |= ACCESS_FS_TRUNCATE;

    AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (ruleset < 0)
        return -errno;
    for (const char *const *path = confinement->readable; path && *path; path++) {
        int r = allow_path(ruleset, *path, 0);
        if (r < 0)
            return r;
    }
    for (const char *const *path = confinement->executable; path && *path; path++) {
        int r = allow_path(ruleset, *path, LANDLOCK_ACCESS_FS_EXECUTE);
        if (r < 0)
            return r;
    }
    return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? -errno : 0;
}

static int allow_calls(scmp_filter_ctx filter, const char *const *names)
{
    for (; names && *names; names++) {
        int number = seccomp_syscall_resolve_name(*names);
        int r = number == __NR_SCMP_ERROR ? -ENOENT
                                          : seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
        if (r < 0)
            return r;
    }
    return 0;
}

static int filter_calls(const struct confinement *confinement)
{
    g_auto(GStrv) everyday = g_strsplit(everyday_calls, " ", -1);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

    if (!filter)
        return -ENOMEM;

    int r = allow_calls(filter, (const char *const *)everyday);
    r = r ?: allow_calls(filter, confinement->system_calls);
    /* Threads but no processes. clone3 hides its flags, and libc falls back to clone. */
    r = r ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    r = r
            ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                                SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
    r = r
            ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(tgkill), 1,
                                SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid()));
    r = r ?: seccomp_load(filter);
    seccomp_release(filter);
    return r;
}

int confine(const struct confinement *confinement, struct failure *failure)
{
    static const struct {
        const char *name;
        int (*apply)(const struct confinement *confinement);
        const char *needs;
    } stages[] = {
        { "forbid core dumps", forbid_dumps, "prctl" },
        { "forbid new privileges", forbid_new_privileges, "prctl" },
        { "hide the file system", hide_files,
          "Linux 5.13 or later with landlock in its lsm= list" },
        { "filter system calls", filter_calls, "a kernel with seccomp filters" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++) {
        int r = stages[i].apply(confinement);
        if (r < 0)
            return refuse(failure, 503, "host_unsupported", "%s cannot %s (%s): it needs %s",
                          program_invocation_short_name, stages[i].name, strerror(-r),
                          stages[i].needs);
    }
    return 0;
}
