#include "keys/evidence/kept.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "common/failure.h"
#include "common/log.h"
#include "common/process.h"
#include "common/wire.h"

char *kept_path(const char *id)
{
    return g_strdup_printf(KEPT_FOLDER "/%s.tar", id);
}

/* Consumes `request`. */
static int run_sealer(struct message request, struct message *answer)
{
    AUTO_MESSAGE struct message held = request;
    AUTO_CLOSE int channel = -1;
    pid_t pid;
    int r = process_spawn_helper("mayfly-sealer", NULL, 0, &pid, &channel);

    if (r < 0)
        return r;
    r = wire_send(channel, message_take(&held)) ?: wire_receive(channel, answer);
    close_fd(&channel);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return r;
}

/* The sealer's result. NULL if no record was kept, or after a failure, which is logged. */
static json_t *mend(int state_fd, const char *id, const json_t *receipt)
{
    g_autofree char *path = kept_path(id);
    AUTO_CLOSE int fd = openat(state_fd, path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    AUTO_MESSAGE struct message answer = { 0 };
    struct failure failure;

    if (fd < 0 && errno == ENOENT)
        return NULL;

    /* The lock waits for a sealer that is dying with its keeper. */
    int r = fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ? -errno : 0;
    if (r == 0)
        r = run_sealer(MESSAGE(json_pack("{s:i, s:s, s:{s:s, s:O*}}", "id", 1, "op", "mend", "args",
                                         "id", id, "receipt", receipt),
                               NULL, { take_fd(&fd) }, 1),
                       &answer);

    json_t *result = json_object_get(answer.body, "result");
    if (r < 0)
        fail_errno(&failure, r, "cannot pass it to mayfly-sealer");
    else if (!result)
        failure_from_json(&failure, json_object_get(answer.body, "error"));
    if (!result)
        log_warning("session %s: cannot %s the kept record: %s", id,
                    receipt ? "add the receipt to" : "recover", failure.message);
    return json_incref(result);
}

json_t *kept_recover(int state_fd, const char *id)
{
    return json_pack("{s:o?}", "kept", mend(state_fd, id, NULL));
}

void kept_append_receipt(int state_fd, const char *id, const json_t *receipt)
{
    json_decref(mend(state_fd, id, receipt));
}
