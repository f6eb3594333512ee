#include "clients/cli/shell/document.h"

#include <string.h>

#include "common/files/file.h"

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* `at` is the last character that the parser read. */
static const char *hint_for(const char *text, const char *at)
{
    const char *before = at;

    while (before > text && g_ascii_isspace(before[-1]))
        before--;
    if (*skip_space(text) == '\0')
        return " (it is empty)";
    if (*at == '`')
        return " (remove the Markdown fence)";
    if (*at == '/' || *at == '#')
        return " (JSON has no comments)";
    if (*at == '\'' || g_str_has_prefix(at, "“") || g_str_has_prefix(at, "”"))
        return " (JSON needs straight double quotes)";
    if ((*at == '}' || *at == ']') && before > text && before[-1] == ',')
        return " (remove the comma before it)";
    if ((guchar)*at >= 0x80 && g_unichar_isspace(g_utf8_get_char(at)))
        return " (this is a special space; type a plain one)";
    return "";
}

json_t *document_parse(const char *text, const char *name, struct failure *failure)
{
    json_error_t error;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &error);

    if (json)
        return json;

    const char *at =
        g_utf8_find_prev_char(text, text + MIN((size_t)error.position, strlen(text))) ?: text;
    g_autofree char *where = file_position(name, text, at);
    /* The parser goes on to quote the text, which may be a secret. */
    char *quotation = strstr(error.text, " near ");
    if (quotation)
        *quotation = '\0';
    failure_set(failure, 400, "invalid_json", "%s: not JSON: %s%s", where,
                json_error_code(&error) == json_error_null_character ? "text holds U+0000"
                                                                     : error.text,
                hint_for(text, at));
    return NULL;
}

/* Reads the value at `*at`, and moves past it and the comma or colon that follows. */
static json_t *take_value(const char **at)
{
    json_error_t error;
    json_t *value = json_loads(*at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);

    if (value) {
        *at = skip_space(*at + error.position);
        *at = skip_space(*at + (**at == ',' || **at == ':'));
    }
    return value;
}

/* Moves `*at` from an object or array to its member `step`, and `*shown` to that member's start. */
static bool enter(const char **at, const char *step, const char **shown)
{
    bool is_object = **at == '{';
    const char *next = skip_space(*at + 1);
    guint64 wanted = 0;

    if (!is_object &&
        (**at != '[' || !g_ascii_string_to_unsigned(step, 10, 0, G_MAXINT, &wanted, NULL)))
        return false;
    for (guint64 index = 0; *next != '}' && *next != ']'; index++) {
        const char *start = next;
        json_auto_t *key = is_object ? take_value(&next) : NULL;

        if (is_object ? g_strcmp0(json_string_value(key), step) == 0 : index == wanted) {
            *at = next;
            *shown = start;
            return true;
        }

        json_auto_t *skipped = take_value(&next);
        if (!skipped)
            break;
    }
    return false;
}

void document_locate(const char *text, const char *name, const char *root, struct failure *failure)
{
    const char *colon = strstr(failure->message, ": ");

    if (!colon || !g_str_has_prefix(failure->message, root))
        return;

    g_autofree char *message = g_strdup(failure->message);
    g_autofree char *place = g_strndup(message, (size_t)(colon - failure->message));
    g_auto(GStrv) steps = g_strsplit_set(place + MIN(strlen(root), strlen(place)), ".[]", -1);
    const char *at = skip_space(text);
    const char *shown = NULL;

    for (char **step = steps; *step; step++) {
        if (**step == '\0' || enter(&at, *step, &shown))
            continue;
        /* A missing field is shown at its object. Anything else came from an option. */
        if (*at != '{' || step[1])
            return;
    }
    if (shown) {
        g_autofree char *where = file_position(name, text, shown);

        g_snprintf(failure->message, sizeof(failure->message), "%s: %s", where, message);
    }
}
