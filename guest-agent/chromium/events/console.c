#include "guest-agent/chromium/events/console.h"

#include "common/clock.h"
#include "common/fields.h"
#include "common/text.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/grants/runners.h"

enum {
    MAX_ENTRIES = 200,
    MAX_TEXT_BYTES = 2000,
};

static void keep(json_t *list, json_t *entry)
{
    /* That is a takeover, and an entry can quote what the person typed. */
    if (runners_are_frozen()) {
        json_decref(entry);
        return;
    }
    json_object_set_new(entry, "time", clock_json(clock_wall_ms()));
    json_array_append_new(list, entry);
    if (json_array_size(list) > MAX_ENTRIES)
        json_array_remove(list, 0);
}

/* `place` has the script's `url` and `lineNumber`, or is NULL. */
static void note(Tab *tab, const char *level, const char *source, const char *text, json_t *place)
{
    g_autofree char *cut = text_cut(text ?: "", MAX_TEXT_BYTES);
    g_autofree char *url = text_cut(get_text(place, "url") ?: "", MAX_TEXT_BYTES);
    json_t *entry =
        json_pack("{ss ss* ss}", "level", level ?: "log", "source", source, "text", cut);

    if (*url)
        json_object_set_new(entry, "url", json_string(url));
    if (*url && DIG(place, "lineNumber"))
        json_object_set_new(entry, "line", json_integer(get_int(place, "lineNumber") + 1));
    keep(is(level, "error") || is(level, "warning") ? tab->errors : tab->logs, entry);
}

static void append_value(GString *text, json_t *object)
{
    json_t *value = DIG(object, "value");
    json_t *preview = DIG(object, "preview");
    size_t i = 0;
    json_t *property = NULL;

    if (json_is_string(value)) {
        g_string_append(text, json_string_value(value));
    } else if (preview && (!DIG(object, "subtype") || is(get_text(object, "subtype"), "array"))) {
        g_string_append_c(text, '{');
        json_array_foreach (DIG(preview, "properties"), i, property)
            g_string_append_printf(text, "%s%s: %s", i ? ", " : "",
                                   get_text(property, "name") ?: "",
                                   get_text(property, "value") ?: "");
        g_string_append(text, get_bool(preview, "overflow") ? ", …}" : "}");
    } else {
        g_autofree char *plain = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;

        g_string_append(text, get_text(object, "description") ?: plain ?: "undefined");
    }
}

static void on_console_call(Tab *tab, json_t *params)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *type = get_text(params, "type");
    size_t i = 0;
    json_t *argument = NULL;

    json_array_foreach (DIG(params, "args"), i, argument) {
        g_string_append(text, i ? " " : "");
        append_value(text, argument);
    }
    note(tab, is(type, "assert") ? "error" : type, "console", text->str,
         json_array_get(DIG(params, "stackTrace", "callFrames"), 0));
}

static void on_exception(Tab *tab, json_t *details)
{
    g_autoptr(GString) text = g_string_new(get_text(details, "text"));

    if (DIG(details, "exception"))
        append_value(g_string_append_c(text, ' '), DIG(details, "exception"));
    note(tab, "error", "exception", text->str, details);
}

void console_on_event(Tab *tab, const char *method, json_t *params)
{
    json_t *entry = DIG(params, "entry");

    if (is(method, "Runtime.consoleAPICalled"))
        on_console_call(tab, params);
    else if (is(method, "Runtime.exceptionThrown"))
        on_exception(tab, DIG(params, "exceptionDetails"));
    else if (is(method, "Inspector.targetCrashed"))
        note(tab, "error", "browser", "the page crashed", NULL);
    else if (is(method, "Log.entryAdded") && !DIG(entry, "networkRequestId"))
        note(tab, get_text(entry, "level"), "browser", get_text(entry, "text"), entry);
}

void console_note_request(Tab *tab, const char *method, const char *url, int64_t status,
                          const char *error)
{
    keep(tab->failed_requests, json_pack("{ss ss so* ss*}", "method", method, "url", url, "status",
                                         status ? json_integer(status) : NULL, "error", error));
}

void console_serve(struct call *call, struct message *request)
{
    struct failure failure;
    struct fields f = fields_open(request->body, "", NAMES("logs", "clear"), &failure);
    bool logs = fields_choice(&f, "logs", NAMES("false", "true"), 0);
    bool clear = fields_choice(&f, "clear", NAMES("false", "true"), 0);
    g_autoptr(Tab) tab = f.error < 0 ? NULL : active_require(&failure);

    if (!tab) {
        call_fail(call, &failure);
        return;
    }

    json_t *reply = json_pack("{ss so so so*}", "url", tab->url, "errors", json_copy(tab->errors),
                              "failed_requests", json_copy(tab->failed_requests), "logs",
                              logs ? json_copy(tab->logs) : NULL);
    if (clear) {
        json_array_clear(tab->errors);
        json_array_clear(tab->logs);
        json_array_clear(tab->failed_requests);
    }
    call_reply(call, MESSAGE(reply));
}
