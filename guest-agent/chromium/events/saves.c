#include "guest-agent/chromium/events/saves.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/fields.h"
#include "common/io.h"
#include "common/text.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/chromium/cdp/connection.h"
#include "guest-agent/chromium/events/downloads.h"
#include "guest-agent/desktop/task.h"

#define WORLD "mayfly-save"
#define BINDING "save"

enum {
    TAB_MS = 2000,
    SNAPSHOT_MS = 30 * 1000,
    MAX_TITLE_BYTES = 150,
    CHUNK_SIZE = 1 << 20,
};

/* While DevTools directs its downloads, the browser saves only what is not text, such as a picture
 * or a PDF. So every frame listens for a Ctrl+S that the page leaves to the browser. */
static const char listen_script[] =
    "addEventListener('keydown', event => {"
    "  if (event.isTrusted && event.keyCode == 83 && event.ctrlKey && !event.shiftKey &&"
    "      !event.altKey && !event.metaKey && !event.repeat)"
    "    scheduler.postTask(() => event.defaultPrevented || " BINDING "(''));"
    "}, {capture: true, passive: true})";

/* Yields true for HTML. Other text is downloaded as its server sends it. */
static const char choose_script[] =
    "/html/.test(document.contentType) ||"
    "/^text.(plain|css|xml)$|script$/.test(document.contentType) &&"
    "Object.assign(document.createElementNS('http://www.w3.org/1999/xhtml', 'a'),"
    "              {href: location.href, download: ''}).click()";

static struct connection *picker;

/* In the browser's own words, so that these are named, hashed, listed and logged like the rest. */
static void report_start(const char *id, const char *name, const Tab *tab)
{
    json_auto_t *params =
        json_pack("{ss ss ss}", "guid", id, "suggestedFilename", name, "url", tab ? tab->url : "");

    downloads_on_event("Browser.downloadWillBegin", params);
}

/* `size` is negative after a failure. */
static void report_end(const char *id, const char *path, int64_t size)
{
    json_auto_t *params =
        json_pack("{ss ss ss sI}", "guid", id, "state", size < 0 ? "canceled" : "completed",
                  "filePath", path, "receivedBytes", (json_int_t)MAX(size, 0));

    downloads_on_event("Browser.downloadProgress", params);
}

/* The guest can put anything in the folder's place, so no link is followed. */
static int write_download(const char *name, const char *data, size_t size)
{
    struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                            .resolve = RESOLVE_NO_SYMLINKS };

    mkdir(DOWNLOADS_FOLDER, 0755);

    AUTO_CLOSE int folder =
        (int)syscall(SYS_openat2, AT_FDCWD, DOWNLOADS_FOLDER, &how, sizeof(how));
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    int r = 0;

    if (fd < 0)
        return -errno;
    for (size_t at = 0; r >= 0 && at < size; at += CHUNK_SIZE) {
        r = io_write_all(fd, data + at, MIN(size - at, CHUNK_SIZE));
        task_yield();
    }
    if (r >= 0 && fsync(fd) < 0)
        r = -errno;
    if (r < 0)
        unlinkat(folder, name, 0);
    return r;
}

/* The title is the page's own text. It must not hide the file or make its name hard to type. */
static char *name_page(const char *title, const char *extension)
{
    g_autofree char *stem = text_cut(title, MAX_TITLE_BYTES);

    for (char *at = stem; *at; at++)
        if (g_ascii_iscntrl(*at) || strchr("/\\:*?\"<>|", *at) || (at == stem && *at == '.'))
            *at = '_';
    return g_strconcat(*stem ? stem : "page", extension, NULL);
}

static void save_page(void *user)
{
    g_autoptr(Target) page = user;
    int64_t deadline = clock_ms() + SNAPSHOT_MS;
    json_auto_t *is_html = target_evaluate(page, page->frame, choose_script, deadline);

    if (!json_is_true(is_html))
        return;

    json_auto_t *title = target_evaluate(page, page->frame, "document.title", deadline);
    g_autofree char *name = name_page(json_string_value(title) ?: "", ".mhtml");
    g_autofree char *id = g_uuid_string_random();

    report_start(id, name, page->tab);

    json_auto_t *snapshot = target_ask(page, "Page.captureSnapshot", NULL, deadline);
    const char *data = get_text(snapshot, "data");
    bool written = data && write_download(id, data, strlen(data)) >= 0;

    report_end(id, "", written ? (int64_t)strlen(data) : -1);
}

int saves_print(Target *page, struct failure *failure)
{
    int64_t deadline = clock_ms() + SNAPSHOT_MS;
    json_auto_t *title = target_evaluate(page, page->frame, "document.title", deadline);
    json_auto_t *printed = target_ask(
        page, "Page.printToPDF",
        json_pack("{sbsb}", "printBackground", true, "preferCSSPageSize", true), deadline);

    if (!printed && !target_is_running(page))
        return target_refuse(page, failure);
    if (!get_text(printed, "data"))
        return refuse(failure, 409, "not_saved", "the browser made no PDF of this page within %d s",
                      SNAPSHOT_MS / 1000);

    g_autofree char *name = name_page(json_string_value(title) ?: "", ".pdf");
    g_autofree char *id = g_uuid_string_random();
    size_t size = 0;
    g_autofree char *data = (char *)g_base64_decode(get_text(printed, "data"), &size);

    report_start(id, name, page->tab);

    int r = write_download(id, data, size);
    report_end(id, "", r < 0 ? -1 : (int64_t)size);
    return r < 0 ? refuse(failure, 409, "not_saved", "cannot write the PDF in Downloads: %s",
                          g_strerror(-r))
                 : 0;
}

static void listen_in(const char *session)
{
    devtools_send(session, "Runtime.addBinding",
                  json_pack("{ssss}", "name", BINDING, "executionContextName", WORLD));
    devtools_send(session, "Page.addScriptToEvaluateOnNewDocument",
                  json_pack("{ssss}", "source", listen_script, "worldName", WORLD));
}

bool saves_on_event(const char *session, const char *method, json_t *params)
{
    const char *type = get_text(DIG(params, "targetInfo"), "type");

    if (is(method, "Target.attachedToTarget") && session &&
        (is(type, "page") || is(type, "iframe")))
        listen_in(get_text(params, "sessionId"));
    if (!is(method, "Runtime.bindingCalled") || !is(get_text(params, "name"), BINDING))
        return false;

    Target *target = tabs_find_session(session);
    if (target && target->tab->page)
        task_start(save_page, target_hold(target->tab->page));
    return true;
}

/* It counts as the active tab for the moment that it takes to close. */
static bool shows_print_dialog(void)
{
    for (const GList *link = tabs_all(); link; link = link->next)
        if (g_str_has_prefix(((Tab *)link->data)->url, "chrome://print"))
            return true;
    return false;
}

static void list_picked(void *user)
{
    g_autofree char *path = user;
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *id = g_uuid_string_random();

    TASK_UNTIL(!shows_print_dialog(), clock_ms() + TAB_MS);

    g_autoptr(Tab) tab = active_hold(clock_ms() + TAB_MS);
    struct stat status = { 0 };
    AUTO_CLOSE int fd = g_str_has_prefix(path, GUEST_HOME "/")
                            ? downloads_open_in_home(path + strlen(GUEST_HOME "/"), &status)
                            : -1;

    if (fd < 0)
        return;
    report_start(id, name, tab);
    report_end(id, path, status.st_size);
}

static void on_picked(char *path, size_t size, void *user)
{
    if (g_utf8_validate(path, -1, NULL))
        task_start(list_picked, g_strdup(path));
}

static void on_picker_close(void *user)
{
    g_clear_pointer(&picker, connection_free);
}

void saves_listen(int fd)
{
    on_picker_close(NULL);
    picker = connection_new(fd, on_picked, on_picker_close, NULL);
}
