#include "guest-agent/browser/downloads.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/fields.h"
#include "common/text.h"
#include "guest-agent/browser/devtools.h"
#include "guest-agent/desktop/task.h"

enum {
    MAX_DOWNLOADS = 1000,
    MAX_TEXT_BYTES = 2048,
    CHUNK_SIZE = 1 << 20,
    HASH_WAIT_MS = 20 * 1000,
};

static struct channel *keeper;
static json_t *unfinished; /* by the browser's id */
static json_t *finished;   /* by path */
static int hashing;

static void announce(json_t *download, const char *state)
{
    channel_notify(keeper, "download",
                   MESSAGE(json_pack("{sO sO* sO* ss}", "name", DIG(download, "name"), "size",
                                     DIG(download, "size"), "sha256", DIG(download, "sha256"),
                                     "state", state)));
}

/* The guest can put anything at that path, so it must stay in home and follow no link. */
static int open_in_home(const char *path, struct stat *status)
{
    AUTO_CLOSE int home = open(GUEST_HOME, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = { .flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC,
                            .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, home, path, &how, sizeof(how));

    if (fd < 0 || fstat(fd, status) < 0)
        return -errno;
    return S_ISREG(status->st_mode) ? take_fd(&fd) : -EINVAL;
}

static int measure(json_t *download)
{
    struct stat status;
    AUTO_CLOSE int fd = open_in_home(get_text(download, "path"), &status);
    g_autofree uint8_t *chunk = g_malloc(CHUNK_SIZE);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    int64_t size = 0;
    ssize_t got = 0;

    if (fd < 0)
        return fd;
    while ((got = read(fd, chunk, CHUNK_SIZE)) > 0) {
        g_checksum_update(checksum, chunk, got);
        size += got;
        task_yield();
    }
    if (got < 0)
        return -errno;
    json_object_set_new(download, "size", json_integer(size));
    json_object_set_new(download, "sha256", json_string(g_checksum_get_string(checksum)));
    return 0;
}

static void finish(void *user)
{
    json_auto_t *download = user;

    if (get_text(download, "path") && measure(download) >= 0) {
        if (json_object_size(finished) >= MAX_DOWNLOADS)
            json_object_del(finished, json_object_iter_key(json_object_iter(finished)));
        json_object_set(finished, get_text(download, "path"), download);
    }
    announce(download, "completed");
    hashing--;
    task_wake();
}

static void on_progress(const char *id, json_t *params)
{
    json_t *download = json_object_get(unfinished, id);
    const char *state = get_text(params, "state");
    const char *path = get_text(params, "filePath") ?: "";

    if (!download)
        return;
    json_object_set_new(download, "size",
                        json_integer((json_int_t)json_number_value(DIG(params, "receivedBytes"))));
    if (is(state, "inProgress"))
        return;
    if (is(state, "completed")) {
        if (g_str_has_prefix(path, GUEST_HOME "/")) {
            json_object_set_new(download, "name", json_string(strrchr(path, '/') + 1));
            json_object_set_new(download, "path", json_string(path + strlen(GUEST_HOME "/")));
        }
        hashing++;
        task_start(finish, json_incref(download));
    } else {
        announce(download, "cancelled");
    }
    json_object_del(unfinished, id);
}

void downloads_on_event(const char *method, json_t *params)
{
    const char *id = get_text(params, "guid") ?: "";

    if (is(method, "Browser.downloadProgress")) {
        on_progress(id, params);
    } else if (is(method, "Browser.downloadWillBegin") && !json_object_get(unfinished, id) &&
               json_object_size(unfinished) < MAX_DOWNLOADS) {
        g_autofree char *url = text_cut(get_text(params, "url") ?: "", MAX_TEXT_BYTES);
        json_t *download =
            json_pack("{ssss}", "name", get_text(params, "suggestedFilename") ?: "", "url", url);

        json_object_set_new(unfinished, id, download);
        announce(download, "started");
    }
}

void downloads_attach(void)
{
    devtools_send(NULL, "Browser.setDownloadBehavior",
                  json_pack("{sssb}", "behavior", "default", "eventsEnabled", true));
}

void downloads_abandon(void)
{
    const char *id = NULL;
    json_t *download = NULL;

    json_object_foreach (unfinished, id, download)
        announce(download, "cancelled");
    json_object_clear(unfinished);
}

static void serve_downloads(struct call *call, struct message *request)
{
    json_t *list = json_array();
    const char *path = NULL;
    json_t *download = NULL;

    TASK_UNTIL(hashing == 0, clock_ms() + HASH_WAIT_MS);
    json_object_foreach (finished, path, download) {
        struct stat status = { 0 };
        AUTO_CLOSE int fd = open_in_home(path, &status);

        if (fd >= 0 && status.st_size == get_int(download, "size"))
            json_array_append(list, download);
    }
    call_reply(call, MESSAGE(json_pack("{so si}", "downloads", list, "in_progress",
                                       (int)json_object_size(unfinished) + hashing)));
}

void downloads_serve(struct channel *channel)
{
    keeper = channel;
    unfinished = json_object();
    finished = json_object();
    task_serve(channel, "downloads", serve_downloads);
}
