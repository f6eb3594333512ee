/* mayfly-sealer: takes each new piece of a record, seals it with age, and appends it to the kept
 * record. It is a program of its own because it waits for the disk and starts age, and
 * mayfly-record, which holds a key, does neither. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "common/channel.h"
#include "common/confine.h"
#include "common/fields.h"
#include "keys/evidence/age.h"
#include "keys/evidence/kept.h"
#include "keys/evidence/tar.h"

struct sealer {
    int record_fd;
    struct age_job job;
    struct kept_writer writer;
};

/* The bytes of a segment's blob that are not packed yet. */
struct rest {
    const char *data;
    size_t size;
};

static void pack_part(struct tar *tar, struct rest *rest, const char *folder, const char *name,
                      int64_t size)
{
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);

    if (size <= 0 || (size_t)size > rest->size)
        return;
    tar_add(tar, path, rest->data, (size_t)size);
    rest->data += size;
    rest->size -= (size_t)size;
}

static GBytes *pack(const json_t *body, GBytes *blob, int64_t number)
{
    g_autofree char *part = g_strdup_printf("%08" G_GINT64_FORMAT, number);
    g_autofree char *end_ms = g_strdup_printf("%" G_GINT64_FORMAT "\n", get_int(body, "end_ms"));
    struct tar *tar = tar_new();
    struct rest rest = { 0 };
    json_t *picture;
    size_t i;

    if (blob)
        rest.data = g_bytes_get_data(blob, &rest.size);
    pack_part(tar, &rest, "events", part, get_int(body, "events"));
    pack_part(tar, &rest, "video", part, get_int(body, "video"));
    json_array_foreach (json_object_get(body, "pictures"), i, picture)
        pack_part(tar, &rest, "pictures", get_text(picture, "name"), get_int(picture, "size"));
    tar_add(tar, "end_ms", end_ms, strlen(end_ms));
    return tar_finish(tar);
}

/* 1 after the last segment; 0 if more will come. */
static int seal_next(struct sealer *sealer, struct failure *failure)
{
    AUTO_MESSAGE struct message answer = { 0 };
    int r = wire_send(sealer->record_fd,
                      MESSAGE(json_pack("{s:i, s:s, s:{}}", "id", 1, "op", "take", "args")));

    r = r ?: wire_receive(sealer->record_fd, &answer);
    if (r < 0)
        return refuse(failure, 500, "record_failed", "the record's process has ended");

    json_t *segment = json_object_get(answer.body, "result");
    if (!segment) {
        failure_from_json(failure, json_object_get(answer.body, "error"));
        return -EIO;
    }

    g_autoptr(GBytes) plain = pack(segment, answer.blob, sealer->writer.segments + 1);
    if (!plain)
        return fail_errno(failure, -EINVAL, "cannot pack a segment of the kept record");

    g_autoptr(GBytes) sealed = NULL;
    r = age_run(&sealer->job, plain, &sealed, failure);
    if (r < 0)
        return r;
    r = kept_append_segment(&sealer->writer, sealed);
    if (r < 0)
        return fail_errno(failure, r, "cannot write the kept record in the state folder");
    return get_bool(segment, "last");
}

static int confine_with_age(const char *age, struct failure *failure)
{
    /* What libc's loader and Go's runtime need, besides what starts and awaits a child. */
    const char *const *calls = NAMES("fdatasync", "memfd_create", "socketpair", "clone", "execve",
                                     "wait4", "close_range", "setsid", "getppid", "prctl",
                                     "arch_prctl", "set_tid_address", "prlimit64", "getrlimit");

    return confine(&(struct confinement){ .readable = NAMES("/etc/ld.so.cache"),
                                          .executable = NAMES(age, "/usr/lib", "/lib"),
                                          .system_calls = calls },
                   failure);
}

static int seal_all(struct message *start, struct kept_writer *end, struct failure *failure)
{
    json_t *args = json_object_get(start->body, "args");
    g_autofree char *age = age_find("age", failure);
    struct sealer sealer = { start->fds[1], { .recipients = json_object_get(args, "recipients") } };
    int r = age ? confine_with_age(age, failure) : -ENOENT;

    if (r < 0)
        return r;
    r = kept_begin(&sealer.writer, start->fds[0], get_text(args, "id"));
    if (r < 0)
        return fail_errno(failure, r, "cannot write the kept record in the state folder");
    while (r == 0)
        r = seal_next(&sealer, failure);
    *end = sealer.writer;
    return MIN(r, 0);
}

int main(void)
{
    AUTO_MESSAGE struct message start = { 0 };
    struct kept_writer end = { 0 };
    struct failure failure;

    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    if (wire_receive(CHANNEL_FD, &start) < 0 || start.fd_count != 2)
        return 1;

    json_t *answer = json_pack("{s:O}", "re", json_object_get(start.body, "id"));
    if (seal_all(&start, &end, &failure) < 0)
        json_object_set_new(answer, "error", failure_json(&failure));
    else
        json_object_set_new(answer, "result",
                            json_pack("{s:I, s:s, s:b}", "segments", (json_int_t)end.segments,
                                      "head", end.head, "complete", true));
    return wire_send(CHANNEL_FD, MESSAGE(answer)) < 0;
}
