#include "sessiond/egress/route/parent.h"

#include <string.h>

#include "sessiond/egress/http/reader.h"

enum {
    ANSWER_MS = 30000
};

static void add_exception(struct parent *parent, const char *typed)
{
    struct rule rule;

    parent->except_all |= strcmp(typed, "*") == 0;
    /* Other programs read these lists too, so an entry that means nothing here is no error. */
    if (rule_parse(typed + (*typed == '.'), &rule))
        return;
    rule_widen_ports(&rule);
    if (rule.kind == RULE_NAME || rule.kind == RULE_SUBDOMAINS) {
        rule.kind = RULE_NAME;
        g_array_append_val(parent->exceptions, rule);
        rule.kind = RULE_SUBDOMAINS;
    }
    g_array_append_val(parent->exceptions, rule);
}

static char *basic_authorization(const char *start, const char *end)
{
    g_autofree char *typed = g_strndup(start, (size_t)(end - start));
    g_autofree char *decoded = g_uri_unescape_string(typed, NULL);
    g_autofree char *pair = g_strconcat(decoded ?: typed, strchr(typed, ':') ? "" : ":", NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));

    return g_strconcat("Basic ", encoded, NULL);
}

int parent_new(const char *url, const char *no_proxy, struct parent **out, struct failure *failure)
{
    const char *start = g_ascii_strncasecmp(url, "http://", 7) == 0 ? url + 7 : url;
    const char *at = strrchr(start, '@');
    const char *authority = at ? at + 1 : start;
    g_auto(GStrv) exceptions = g_strsplit_set(no_proxy ?: "", ", ", -1);
    struct host host;

    if (strstr(start, "://") || !host_parse(authority, strcspn(authority, "/"), 80, &host))
        return refuse(failure, 500, "invalid_proxy",
                      "the daemon's --proxy must look like http://user:password@host:port");

    struct parent *parent = g_new0(struct parent, 1);
    parent->host = host;
    parent->authorization = at ? basic_authorization(start, at) : NULL;
    parent->exceptions = g_array_new(FALSE, FALSE, sizeof(struct rule));
    for (char **each = exceptions; *each; each++)
        add_exception(parent, *each);
    *out = parent;
    return 0;
}

bool parent_carries(const struct parent *parent, const struct destination *destination)
{
    if (!parent || parent->except_all || destination->host.kind == HOST_LOCALHOST)
        return false;
    for (guint i = 0; i < parent->exceptions->len; i++)
        if (destination_matches(destination, &g_array_index(parent->exceptions, struct rule, i)))
            return false;
    /* To the proxy, a loopback address would mean the proxy's own machine. */
    for (size_t i = 0; i < destination->count; i++)
        if (destination->own[i])
            return false;
    return true;
}

int parent_refused(int status, const struct host *host, struct failure *failure)
{
    if (status == STATUS_PROXY_LOGIN)
        return refuse(failure, 502, "proxy_refused",
                      "The upstream proxy wants another user name or password. Give them in the "
                      "daemon's --proxy, as http://user:password@host:port.");
    return refuse(failure, 502, "proxy_refused",
                  "The upstream proxy answered %d when asked for %s. Ask its operator, or add the "
                  "host to the daemon's --no-proxy.",
                  status, host->name);
}

static int open_tunnel(const struct parent *parent, const struct host *host,
                       struct transport *transport, struct failure *failure)
{
    g_autoptr(GString) request = g_string_new(NULL);
    AUTO_READER struct reader answer;
    char name[HOST_MAX_TEXT];

    host_format(host, 0, name);
    g_string_printf(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", name, name);
    if (parent->authorization)
        g_string_append_printf(request, "Proxy-Authorization: %s\r\n", parent->authorization);
    g_string_append(request, "\r\n");
    reader_init(&answer, transport, READ_BODILESS_RESPONSE);

    int r =
        transport_write(transport, request->str, request->len) ?: reader_head(&answer, ANSWER_MS);
    if (r < 0)
        return refuse(failure, 502, "proxy_failed", "The upstream proxy did not answer: %s.",
                      g_strerror(-r));
    return answer.head.status / 100 == 2 ? 0 : parent_refused(answer.head.status, host, failure);
}

int parent_connect(const struct parent *parent, const struct host *tunnel_to, int watched_fd,
                   struct transport *transport, struct failure *failure)
{
    struct destination proxy = { parent->host };
    struct failure cause;
    int fd = destination_resolve(&proxy, &cause) ?: destination_dial(&proxy, watched_fd, &cause);

    if (fd < 0)
        return refuse(failure, cause.status, "proxy_failed",
                      "The daemon's --proxy cannot be reached. %s", cause.message);
    transport_open(transport, fd, watched_fd);
    return tunnel_to ? open_tunnel(parent, tunnel_to, transport, failure) : 0;
}
