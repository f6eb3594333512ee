/* The user's identity opens all of their records, and the daemon may be another's. So the state is
 * sealed again here, to an identity that is made for it alone, and the daemon is given that one. */
#include "clients/cli/spec/saved.h"

#include <string.h>
#include <sys/wait.h>

#include "clients/cli/client/client.h"
#include "clients/cli/client/identity.h"
#include "clients/cli/shell/document.h"
#include "common/fields.h"
#include "common/io.h"
#include "keys/evidence/age.h"

enum {
    MAX_COMPLAINT = 64 << 10
};

static bool succeeds(pid_t pid)
{
    int status = -1;

    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

/* The plain state passes only through a pipe. */
static int reseal(int in, const char *identity, const char *recipient, int out,
                  struct failure *failure)
{
    g_autofree char *text = document_read(identity, failure);
    json_auto_t *recipients = json_pack("[s]", recipient);
    AUTO_CLOSE int plain_in = -1;
    AUTO_CLOSE int plain_out = -1;
    AUTO_CLOSE int errors_in = -1;
    AUTO_CLOSE int errors_out = -1;
    g_autoptr(GBytes) said = NULL;

    if (!text)
        return -EIO;

    int r = io_socket_pair(&plain_in, &plain_out) ?: io_socket_pair(&errors_in, &errors_out);
    if (r < 0)
        return fail_errno(failure, r, "cannot run age");

    pid_t opener =
        age_start(&(struct age_job){ .identity = text }, in, plain_out, errors_out, failure);
    pid_t sealer = age_start(&(struct age_job){ .recipients = recipients }, plain_in, out,
                             errors_out, failure);
    close_fd(&plain_in);
    close_fd(&plain_out);
    close_fd(&errors_out);
    (void)io_read_all(errors_in, MAX_COMPLAINT, &said);
    close_fd(&errors_in);

    bool opened = succeeds(opener);
    if (succeeds(sealer) && opened)
        return lseek(out, 0, SEEK_SET) < 0 ? fail_errno(failure, -errno, "cannot read back") : 0;
    if (opener < 0 || sealer < 0)
        return MIN(opener, sealer);

    const char *why = said && g_bytes_get_size(said) ? g_bytes_get_data(said, NULL) : "age failed";
    return refuse(failure, 400, "cannot_open",
                  "cannot open the saved state with %s (%.*s); --identity names another identity",
                  identity, (int)strcspn(why, "\n"), why);
}

static int unlinked_file(struct failure *failure)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("mayfly-XXXXXX", &path, &error);

    if (fd < 0)
        return refuse(failure, 500, "internal", "%s", error->message);
    unlink(path);
    return fd;
}

/* Replaces `*fd` with a copy under a new identity, which it returns. */
static char *seal_for_daemon(int *fd, const char *identity, struct failure *failure)
{
    g_autofree char *made = identity_run_keygen(NULL, NULL, failure);
    const char *public = made ? strstr(made, "age1") : NULL;

    if (!public)
        return NULL;

    g_autofree char *recipient = g_strndup(public, strcspn(public, "\n"));
    AUTO_CLOSE int copy = unlinked_file(failure);
    if (copy < 0 || reseal(*fd, identity, recipient, copy, failure) < 0)
        return NULL;
    close_fd(fd);
    *fd = take_fd(&copy);
    return g_steal_pointer(&made);
}

json_t *saved_upload(struct invocation *invocation, struct failure *failure)
{
    const char *file = option_text(invocation, "from");
    g_autofree char *own = identity_own_path();
    /* With none at all, the daemon's own is tried. */
    const char *identity = option_text(invocation, "identity")
                               ?: access(own, F_OK) == 0 ? own
                                                         : NULL;
    AUTO_CLOSE int fd = document_open(file, failure);
    g_autofree char *one_off = fd >= 0 && identity ? seal_for_daemon(&fd, identity, failure) : NULL;

    if (fd < 0 || (identity && !one_off))
        return NULL;

    json_auto_t *reply = client_upload(invocation->client, "POST", "/v1/saved", fd, file, failure);
    return reply ? json_pack("{s:s?, s:s*}", "saved", get_text(reply, "id"), "identity", one_off)
                 : NULL;
}
