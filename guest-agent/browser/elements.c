#include "guest-agent/browser/elements.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/fields.h"
#include "common/io.h"
#include "guest-agent/browser/downloads.h"
#include "guest-agent/browser/refs.h"
#include "guest-agent/desktop/task.h"

enum {
    ANSWER_MS = 10 * 1000,
    CHUNK_SIZE = 1 << 20,
};

/* Each script yields what is wrong as a string, or else anything but a string. */
#define ON_ELEMENT(parameters)                                                       \
    "function (" parameters ") {"                                                    \
    "  if (!this.isConnected) return 'has gone from the page: read the page again';" \
    "  let element = this instanceof Element ? this : this.parentElement ?? this.parentNode.host;"

static const char scroll_to[] = ON_ELEMENT("") /* any element */
    "  if (!element.checkVisibility() && getComputedStyle(element).display !== 'contents')"
    "    return 'is not shown: open what holds it';"
    "  element.scrollIntoView({block: 'center', inline: 'nearest', behavior: 'instant'});"
    "}";

static const char set_value[] = ON_ELEMENT("text") /* a field, or its label */
    "  if (!element.matches('input, textarea, select'))"
    "    element = element.closest('label')?.control ?? element;"
    "  const announce = () => {"
    "    element.dispatchEvent(new Event('input', {bubbles: true, composed: true}));"
    "    element.dispatchEvent(new Event('change', {bubbles: true}));"
    "  };"
    "  if (element.matches(':disabled') || element.readOnly) return 'is disabled or read-only';"
    "  if (element.matches('select')) {"
    "    const options = [...element.options].filter(option => !option.matches(':disabled'));"
    "    const plain = words => words.trim().toLowerCase();"
    "    const option = options.find(option => option.value === text)"
    "      ?? options.find(option => plain(option.label) === plain(text));"
    "    if (!option) return 'has no such option. It has '"
    "      + JSON.stringify(options.slice(0, 30).map(option => option.label));"
    "    element.focus();"
    "    element.selectedIndex = option.index;"
    "    return announce();"
    "  }"
    "  if (element.matches('input:is([type=checkbox], [type=radio]), [aria-checked]')) {"
    "    if (text !== 'true' && text !== 'false') return 'takes true or false';"
    "    if (element.type === 'radio' && element.checked && text === 'false')"
    "      return 'is a radio button: set another of its group to true';"
    "    if (String(element.checked ?? element.ariaChecked) !== text) element.click();"
    "    if (String(element.checked ?? text) !== text) return 'did not take the change';"
    "    return;"
    "  }"
    "  if (element.matches('input[type=file]')) return 'takes files: upload to it';"
    "  if (element.matches('textarea, input:not([type=button], [type=submit], [type=reset],"
    " [type=image])')) {"
    "    const before = element.value;"
    "    if (element.maxLength >= 0 && text.length > element.maxLength)"
    "      return `takes at most ${element.maxLength} characters`;"
    "    element.focus();"
    "    element.value = text;"
    "    const plain = words => words.replace(/\\r\\n?/g, '\\n').toLowerCase();"
    "    if (plain(element.value) === plain(text)"
    "        || element.type === 'range' && element.valueAsNumber === Number(text))"
    "      return announce();"
    "    element.value = before;"
    "    return `does not take that value, as a field of type ${element.type}`;"
    "  }"
    "  if (!element.isContentEditable) return 'is no form field: click it, then type';"
    "  element.focus();"
    "  getSelection().selectAllChildren(element);"
    "  document.execCommand(text ? 'insertText' : 'delete', false, text);"
    "}";

static const char find_file_field[] = ON_ELEMENT("count") /* the field, its label or its holder */
    "  const inside = element.querySelectorAll('input[type=file]');"
    "  if (!element.matches('input'))"
    "    element = element.closest('label')?.control ?? (inside.length === 1 ? inside[0] : "
    "element);"
    "  if (!element.matches('input[type=file]')) return 'is no file field, and holds none';"
    "  if (element.matches(':disabled')) return 'is disabled';"
    "  return count > 1 && !element.multiple ? 'takes one file' : element;"
    "}";

/* Takes `argument`. `*result`, if given, is the DevTools RemoteObject of what the script yields. */
static int run(const char *ref, const char *script, json_t *argument, Target **target,
               json_t **result, struct failure *failure)
{
    int64_t deadline = clock_ms() + ANSWER_MS;
    json_auto_t *arguments = json_pack("[{so?}]", "value", argument);
    json_auto_t *object = refs_resolve(ref, target, deadline, failure);

    if (!object)
        return -EINVAL;
    if (task_is_over(TASK_FOREVER))
        return refuse(failure, 409, "cancelled", "the action was cancelled");

    json_auto_t *reply =
        target_ask(*target, "Runtime.callFunctionOn",
                   json_pack("{sO ss sO sb}", "objectId", object, "functionDeclaration", script,
                             "arguments", arguments, "silent", true),
                   deadline);
    const char *problem = get_text(DIG(reply, "result"), "value");

    if (!reply || DIG(reply, "exceptionDetails"))
        return target_refuse(*target, failure);
    if (problem)
        return refuse(failure, 409, "ref_unsuitable", "%s %s", ref, problem);
    if (result)
        *result = json_incref(DIG(reply, "result"));
    return 0;
}

static int run_once(json_t *action, const char *script, struct failure *failure)
{
    g_autoptr(Target) target = NULL;
    int r = run(get_text(action, "ref"), script, json_incref(DIG(action, "text")), &target, NULL,
                failure);

    refs_release_objects(target);
    return r;
}

int elements_scroll_to(json_t *action, struct failure *failure)
{
    return run_once(action, scroll_to, failure);
}

int elements_set_value(json_t *action, struct failure *failure)
{
    return run_once(action, set_value, failure);
}

static int copy_bytes(int from, int to)
{
    g_autofree char *chunk = g_malloc(CHUNK_SIZE);
    ssize_t got = 0;

    while ((got = read(from, chunk, CHUNK_SIZE)) > 0) {
        int r = task_is_over(TASK_FOREVER) ? -ECANCELED : io_write_all(to, chunk, (size_t)got);

        if (r < 0)
            return r;
        task_yield();
    }
    return got < 0 ? -errno : 0;
}

/* The browser opens a chosen file only when the form is sent, and by then a path in home could be
 * a link into its profile. So it gets a copy that nothing else can reach. */
static int stage(const char *path, json_t *copies, struct failure *failure)
{
    const char *inside = g_str_has_prefix(path, GUEST_HOME "/") ? path + strlen(GUEST_HOME "/")
                         : g_str_has_prefix(path, "~/")         ? path + 2
                                                                : path;
    struct stat status;
    AUTO_CLOSE int from = downloads_open_in_home(inside, &status);
    char folder[] = GUEST_BROWSER_TMP "/upload-XXXXXX";

    if (from < 0)
        return refuse(failure, 404, "no_such_file",
                      "%.300s is no plain file in " GUEST_HOME ", or lies behind a link", path);
    if (!mkdtemp(folder))
        return fail_errno(failure, -errno, "cannot copy %.300s for the browser", path);

    g_autofree char *name = g_path_get_basename(inside);
    g_autofree char *copy = g_build_filename(folder, name, NULL);
    AUTO_CLOSE int to = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = to < 0 ? -errno : copy_bytes(from, to);

    if (r < 0) {
        unlink(copy);
        rmdir(folder);
        return fail_errno(failure, r, "cannot copy %.300s for the browser", path);
    }
    json_array_append_new(copies, json_string(copy));
    return 0;
}

int elements_upload(json_t *action, struct failure *failure)
{
    json_t *paths = DIG(action, "paths");
    json_auto_t *copies = json_array();
    json_auto_t *field = NULL;
    json_auto_t *reply = NULL;
    g_autoptr(Target) target = NULL;
    int r = run(get_text(action, "ref"), find_file_field,
                json_integer((json_int_t)json_array_size(paths)), &target, &field, failure);

    for (size_t i = 0; r == 0 && i < json_array_size(paths); i++)
        r = stage(json_string_value(json_array_get(paths, i)), copies, failure);
    if (r == 0) {
        reply =
            target_ask(target, "DOM.setFileInputFiles",
                       json_pack("{sO sO*}", "files", copies, "objectId", DIG(field, "objectId")),
                       clock_ms() + ANSWER_MS);
        r = reply ? 0 : target_refuse(target, failure);
    }
    refs_release_objects(target);
    return r;
}
