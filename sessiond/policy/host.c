#include "sessiond/policy/host.h"

#include <glib.h>
#include <idn2.h>
#include <string.h>

enum {
    MAX_LABEL = 63,
    MAX_TYPED = 1024,
};

static char *to_ascii(const char *text)
{
    char *converted;

    if (g_str_is_ascii(text))
        return g_ascii_strdown(text, -1);
    if (!g_utf8_validate(text, -1, NULL) ||
        idn2_to_ascii_8z(text, &converted, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) != IDN2_OK)
        return NULL;

    char *ascii = g_ascii_strdown(converted, -1);
    idn2_free(converted);
    return ascii;
}

static bool is_name(const char *name)
{
    for (const char *label = name;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");

        if (length == 0 || length > MAX_LABEL)
            return false;
        /* A last label of digits is a broken address, which resolvers read in different ways. */
        if (!label[length])
            return strspn(label, "0123456789") < length;
        label += length;
        if (*label != '.')
            return false;
    }
}

bool host_parse_name(const char *text, struct host *out)
{
    static const char *const loopback[] = {
        "localhost", "127.0.0.1", "::1", "0.0.0.0", "::", NULL
    };
    g_autofree char *name = strlen(text) <= MAX_TYPED ? to_ascii(text) : NULL;
    struct host host = { .kind = HOST_NAME };

    if (!name)
        return false;
    if (g_str_has_suffix(name, "."))
        name[strlen(name) - 1] = '\0';
    if (address_parse(name, &host.address)) {
        host.kind = HOST_ADDRESS;
        address_format(&host.address, host.name);
    } else if (strlen(name) <= HOST_MAX_NAME && is_name(name)) {
        g_strlcpy(host.name, name, sizeof(host.name));
    } else {
        return false;
    }
    if (g_strv_contains(loopback, host.name) || g_str_has_suffix(host.name, ".localhost"))
        host.kind = HOST_LOCALHOST;
    *out = host;
    return true;
}

int host_parse_port(const char *text)
{
    guint64 port;

    return g_ascii_string_to_unsigned(text, 10, 1, UINT16_MAX, &port, NULL) ? (int)port : -1;
}

bool host_parse(const char *text, size_t size, int default_port, struct host *out)
{
    if (size > MAX_TYPED || memchr(text, '\0', size))
        return false;

    g_autofree char *copy = g_strndup(text, size);
    char *name = copy;
    char *end = strchrnul(copy, ':');

    if (*name == '[') {
        end = strchr(++name, ']');
        if (!end)
            return false;
        *end++ = '\0';
        if (!strchr(name, ':') || (*end && *end != ':'))
            return false;
    }

    int port = *end ? host_parse_port(end + 1) : default_port;
    *end = '\0';
    if (port < 0 || !host_parse_name(name, out))
        return false;
    out->port = port;
    return true;
}

bool host_parse_url(const char *url, struct host *out, bool *tls, const char **rest)
{
    bool secure = g_ascii_strncasecmp(url, "https://", 8) == 0;

    if (!secure && g_ascii_strncasecmp(url, "http://", 7) != 0)
        return false;

    const char *authority = url + (secure ? 8 : 7);
    size_t size = strcspn(authority, "/?#");
    if (!host_parse(authority, size, secure ? 443 : 80, out))
        return false;
    *tls = secure;
    *rest = authority + size;
    return true;
}

bool host_same(const struct host *one, const struct host *other)
{
    return one->kind == other->kind &&
           (one->kind == HOST_LOCALHOST || strcmp(one->name, other->name) == 0);
}

const char *host_format(const struct host *host, int default_port, char out[static HOST_MAX_TEXT])
{
    int length =
        g_snprintf(out, HOST_MAX_TEXT, strchr(host->name, ':') ? "[%s]" : "%s", host->name);

    if (host->port != default_port)
        g_snprintf(out + length, (gulong)(HOST_MAX_TEXT - length), ":%d", host->port);
    return out;
}
