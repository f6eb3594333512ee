#include "common/protocol/filter.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/scope.h"

/* Calls from Linux 6.5 on (fchmodat2, setxattrat, open_tree_attr...) would get around the rules
 * below. They have these numbers on every architecture, and programs expect to miss them. */
enum {
    FIRST_UNREVIEWED_CALL = 451,
    LAST_UNREVIEWED_CALL = 511,
};

/* The kernel reads 32 bits of these arguments, whatever the rest holds. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define HAS_BITS(index, bits) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, bits, bits)

/* A name that this architecture lacks is passed over by libseccomp. */
static int deny(scmp_filter_ctx rules, int error, const char *list)
{
    g_auto(GStrv) names = g_strsplit(list, " ", -1);
    int r = 0;

    for (char **name = names; r == 0 && *name; name++)
        r = seccomp_rule_add(rules, SCMP_ACT_ERRNO(error), seccomp_syscall_resolve_name(*name), 0);
    return r;
}

static int deny_if(scmp_filter_ctx rules, int error, int call, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add(rules, SCMP_ACT_ERRNO(error), call, 1, condition);
}

static int deny_netlink(scmp_filter_ctx rules, int protocol)
{
    return seccomp_rule_add(rules, SCMP_ACT_ERRNO(EPROTONOSUPPORT), SCMP_SYS(socket), 2,
                            SCMP_A0(SCMP_CMP_EQ, AF_NETLINK), INT_IS(2, protocol));
}

/* A network namespace does not hold every family: AF_VSOCK would reach a hypervisor. */
static int deny_odd_sockets(scmp_filter_ctx rules)
{
    int r = deny_if(rules, EAFNOSUPPORT, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_GT, AF_NETLINK));

    for (int family = 0; r == 0 && family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            r = deny_if(rules, EAFNOSUPPORT, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, family));
    r = r ?: deny_if(rules, EAFNOSUPPORT, SCMP_SYS(socketpair), SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    return r ?: deny_netlink(rules, NETLINK_NETFILTER);
}

static int add_outer_rules(scmp_filter_ctx rules)
{
    int r = deny(rules, EPERM,
                 "acct add_key bpf clock_adjtime clock_settime delete_module fanotify_init "
                 "finit_module init_module ioperm iopl kexec_file_load kexec_load keyctl "
                 "lookup_dcookie modify_ldt open_by_handle_at perf_event_open quotactl "
                 "quotactl_fd reboot request_key settimeofday swapoff swapon syslog uselib "
                 "userfaultfd vhangup");

    r = r ?: deny(rules, ENOSYS, "io_uring_setup io_uring_enter io_uring_register");
    r = r ?: deny_if(rules, EPERM, SCMP_SYS(ioctl), INT_IS(1, TIOCSTI));
    r = r ?: deny_if(rules, EPERM, SCMP_SYS(ioctl), INT_IS(1, TIOCLINUX));
    return r ?: deny_odd_sockets(rules);
}

/* In a `write` folder, such a file would run as the folder's owner on the host. */
static int deny_mode_bit(scmp_filter_ctx rules, mode_t bit)
{
    static const struct {
        int call;
        unsigned mode;
        int flags; /* the mode counts only if this argument asks for a new file */
    } calls[] = {
        { SCMP_SYS(chmod), 1, -1 }, { SCMP_SYS(fchmod), 1, -1 }, { SCMP_SYS(fchmodat), 2, -1 },
        { SCMP_SYS(creat), 1, -1 }, { SCMP_SYS(mknod), 1, -1 },  { SCMP_SYS(mknodat), 2, -1 },
        { SCMP_SYS(open), 2, 1 },   { SCMP_SYS(openat), 3, 2 },
    };
    static const scmp_datum_t creating[] = { O_CREAT, O_TMPFILE };
    int r = 0;

    for (size_t i = 0; r == 0 && i < G_N_ELEMENTS(calls); i++) {
        if (calls[i].flags < 0)
            r = deny_if(rules, EPERM, calls[i].call, HAS_BITS(calls[i].mode, bit));
        for (size_t j = 0; r == 0 && calls[i].flags >= 0 && j < G_N_ELEMENTS(creating); j++)
            r = seccomp_rule_add(rules, SCMP_ACT_ERRNO(EPERM), calls[i].call, 2,
                                 HAS_BITS(calls[i].flags, creating[j]),
                                 HAS_BITS(calls[i].mode, bit));
    }
    return r;
}

static int add_inner_rules(scmp_filter_ctx rules, enum filter filter)
{
    int r = deny(rules, EPERM,
                 "mount umount2 pivot_root open_tree move_mount fsopen fsconfig fsmount fspick "
                 "mount_setattr");

    /* These hide their flags from a filter, and their callers fall back to the older calls. */
    r = r ?: deny(rules, ENOSYS, "openat2 clone3");
    for (int call = FIRST_UNREVIEWED_CALL; r == 0 && call <= LAST_UNREVIEWED_CALL; call++)
        r = seccomp_rule_add(rules, SCMP_ACT_ERRNO(ENOSYS), call, 0);
    r = r ?: deny_mode_bit(rules, S_ISUID);
    r = r ?: deny_mode_bit(rules, S_ISGID);
    /* Chromium tells pages that they are offline if it finds only a loopback, and that they are
     * online if it cannot look. */
    if (filter == FILTER_BROWSER)
        r = r ?: deny_netlink(rules, NETLINK_ROUTE);
    /* With both, the guest could give a file in a `write` folder capabilities. */
    if (filter != FILTER_PLAIN)
        return r ?: deny(rules, EOPNOTSUPP, "setxattr lsetxattr fsetxattr");
    r = r ?: deny_if(rules, EPERM, SCMP_SYS(unshare), HAS_BITS(0, CLONE_NEWUSER));
    return r ?: deny_if(rules, EPERM, SCMP_SYS(clone), HAS_BITS(0, CLONE_NEWUSER));
}

int filter_open(enum filter filter)
{
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);

    if (fd < 0)
        return -errno;

    /* A call of another architecture, such as 32-bit x86, kills its process. */
    scmp_filter_ctx rules = seccomp_init(SCMP_ACT_ALLOW);
    if (!rules)
        return -ENOMEM;

    int r = seccomp_attr_set(rules, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    r = r ?: filter == FILTER_OUTER ? add_outer_rules(rules) : add_inner_rules(rules, filter);
    r = r ?: seccomp_export_bpf(rules, fd);
    seccomp_release(rules);
    if (r < 0)
        return r;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : take_fd(&fd);
}
