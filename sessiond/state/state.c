#include "sessiond/state/state.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/fields.h"
#include "common/io.h"

enum {
    MAX_FILE_SIZE = 64 << 20
};

bool session_id_is_valid(const char *id)
{
    return id && strlen(id) == SESSION_ID_SIZE - 1 &&
           strspn(id, "0123456789abcdef") == SESSION_ID_SIZE - 1;
}

int state_read(int state_fd, const char *name, json_t **out)
{
    g_autoptr(GBytes) content = NULL;
    int r = io_read_file(state_fd, name, MAX_FILE_SIZE, &content);

    if (r < 0)
        return r;

    json_auto_t *json = json_loads(g_bytes_get_data(content, NULL), 0, NULL);
    if (get_int(json, "version") != STATE_VERSION)
        return json ? -EPROTO : -EBADMSG;
    *out = json_incref(json);
    return 0;
}

int state_write(int state_fd, const char *name, json_t *content)
{
    json_auto_t *versioned = json_pack("{s:i}", "version", STATE_VERSION);

    json_object_update(versioned, content);

    g_autofree char *text = json_dumps(versioned, JSON_COMPACT);
    return io_replace_file(state_fd, name, text, strlen(text));
}

static int prepare(int fd)
{
    json_auto_t *marker = NULL;
    int r = state_read(fd, "state.json", &marker);

    if (r == -ENOENT)
        r = state_write(fd, "state.json", NULL);
    for (const char *const *name = NAMES("run", "receipts"); r == 0 && *name; name++)
        if (mkdirat(fd, *name, 0700) < 0 && errno != EEXIST)
            r = -errno;
    return r;
}

int state_open(const char *path, struct failure *failure)
{
    struct stat status;

    if (g_mkdir_with_parents(path, 0700) < 0)
        return fail_errno(failure, -errno, "cannot make the state directory %s", path);

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(failure, -errno, "cannot open the state directory %s", path);
    if ((status.st_mode & S_ISVTX) || (status.st_uid != geteuid() && geteuid() != 0))
        return refuse(failure, 500, "invalid_file",
                      "%s is shared or another user's: give --state-dir a folder of your own",
                      path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return refuse(failure, 500, "state_locked", "another daemon is already using %s", path);

    int r = fchmod(fd, 0700) < 0 ? -errno : prepare(fd);
    if (r == -EPROTO)
        return refuse(failure, 500, "invalid_file", "%s belongs to a later release of Mayfly",
                      path);
    return r < 0 ? fail_errno(failure, r, "cannot prepare %s", path) : take_fd(&fd);
}

int state_nameless_file(int state_fd)
{
    int fd = openat(state_fd, "run", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

    return fd < 0 ? -errno : fd;
}

static DIR *open_entries(int state_fd)
{
    return fdopendir(openat(state_fd, "run", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

json_t *entries_read(int state_fd)
{
    json_t *entries = json_array();
    DIR *folder = open_entries(state_fd);
    const struct dirent *file;

    while (folder && (file = readdir(folder))) {
        json_auto_t *entry = NULL;

        if (g_str_has_suffix(file->d_name, ".new"))
            unlinkat(dirfd(folder), file->d_name, 0);
        else if (g_str_has_suffix(file->d_name, ".json") &&
                 state_read(dirfd(folder), file->d_name, &entry) == 0 &&
                 session_id_is_valid(get_text(entry, "id")))
            json_array_append(entries, entry);
    }
    if (folder)
        closedir(folder);
    return entries;
}

static char *entry_name(const char *id)
{
    return g_strdup_printf("run/%s.json", id);
}

int entry_write(int state_fd, json_t *entry)
{
    g_autofree char *name = entry_name(get_text(entry, "id"));

    return state_write(state_fd, name, entry);
}

bool entry_exists(int state_fd, const char *id)
{
    g_autofree char *name = entry_name(id);

    return faccessat(state_fd, name, F_OK, 0) == 0;
}

int entry_lock(int state_fd, const char *id)
{
    g_autofree char *name = entry_name(id);
    AUTO_CLOSE int fd = openat(state_fd, name, O_RDWR | O_CLOEXEC);

    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ? -errno : take_fd(&fd);
}

void entry_remove(int state_fd, const char *id)
{
    g_autofree char *entry = g_strconcat(id, ".json", NULL);
    DIR *folder = open_entries(state_fd);

    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder));)
        if (g_str_has_prefix(file->d_name, id) && strcmp(file->d_name, entry) != 0)
            unlinkat(dirfd(folder), file->d_name, 0);
    unlinkat(dirfd(folder), entry, 0);
    closedir(folder);
}

static struct sockaddr_un socket_address(int state_fd, const char *id)
{
    struct sockaddr_un address = { AF_UNIX };

    g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/run/%s.sock", state_fd,
               id);
    return address;
}

int keeper_socket_listen(int state_fd, const char *id)
{
    struct sockaddr_un address = socket_address(state_fd, id);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&fd);
}

int keeper_socket_connect(int state_fd, const char *id)
{
    struct sockaddr_un address = socket_address(state_fd, id);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    return take_fd(&fd);
}
