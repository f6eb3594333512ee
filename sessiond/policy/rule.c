#include "sessiond/policy/rule.h"

#include <string.h>

static void spell(struct rule *rule)
{
    const struct host *host = &rule->host;
    g_autoptr(GString) text = g_string_new(rule->kind == RULE_SUBDOMAINS ? "*." : "");

    g_string_append(text, rule->kind == RULE_LOCALHOST ? "localhost" : host->name);
    if (rule->kind == RULE_NAME && strcmp(host->name, "public") == 0)
        g_string_append_c(text, '.'); /* a host of that name must not pass for every site */
    if (rule->kind == RULE_ADDRESSES) {
        bool v4 = address_is_v4(&host->address);

        if (!v4)
            g_string_append_c(g_string_prepend_c(text, '['), ']');
        if (rule->bits < ADDRESS_BITS)
            g_string_append_printf(text, "/%d", rule->bits - (v4 ? ADDRESS_V4_OFFSET : 0));
    }
    if (host->port == RULE_ANY_PORT)
        g_string_append(text, ":*");
    else if (host->port != RULE_WEB_PORTS)
        g_string_append_printf(text, ":%d", host->port);
    g_strlcpy(rule->text, text->str, sizeof(rule->text));
}

static struct rule exactly(const struct host *host)
{
    static const enum rule_kind kinds[] = {
        [HOST_NAME] = RULE_NAME, [HOST_ADDRESS] = RULE_ADDRESSES, [HOST_LOCALHOST] = RULE_LOCALHOST
    };

    return (struct rule){ kinds[host->kind], *host, ADDRESS_BITS };
}

struct rule rule_for_host(const struct host *host)
{
    struct rule rule = exactly(host);

    if (host->port == 80 || host->port == 443)
        rule.host.port = RULE_WEB_PORTS;
    spell(&rule);
    return rule;
}

struct rule rule_for_url(const struct host *host)
{
    struct rule rule = exactly(host);

    spell(&rule);
    return rule;
}

/* Leaves the host and port of a pasted URL. NULL if its scheme is not the web's. */
static char *strip_url(char *text)
{
    char *start = strstr(text, "://");

    if (!start)
        return text;
    if (!g_regex_match_simple("^(http|ws)s?://", text, G_REGEX_CASELESS, 0))
        return NULL;
    start += 3;
    start[strcspn(start, "/?#")] = '\0';

    char *user = strrchr(start, '@');
    return user ? user + 1 : start;
}

static const char *set_prefix(struct rule *rule, const char *name, const char *length)
{
    int offset = strchr(name, ':') ? 0 : ADDRESS_V4_OFFSET;
    guint64 bits;

    if (!address_parse(name, &rule->host.address))
        return "a rule has no path; name the host alone, and use \"approve\" for paths";
    if (!g_ascii_string_to_unsigned(length, 10, 0, (guint64)(ADDRESS_BITS - offset), &bits, NULL))
        return "a prefix length is at most 32 for IPv4 and 128 for IPv6";
    rule->bits = (int)bits + offset;
    if (rule->bits < ADDRESS_BITS) {
        rule->kind = RULE_ADDRESSES;
        rule->host.kind = HOST_ADDRESS;
        address_mask(&rule->host.address, rule->bits);
        address_format(&rule->host.address, rule->host.name);
    }
    return NULL;
}

static const char *set_host(struct rule *rule, const char *name)
{
    bool subdomains = g_str_has_prefix(name, "*.");
    struct host host;

    if (strcmp(name, "*") == 0)
        return "write \"public\" for every public site";
    if (*name == '.')
        return "write *.example.com for the names under a domain";
    if (strchr(name + subdomains, '*'))
        return "a * can only stand first, as in *.example.com";
    if (!host_parse_name(name + (subdomains ? 2 : 0), &host) ||
        (subdomains && host.kind == HOST_ADDRESS))
        return "this is not a host name or an IP address";
    *rule = exactly(&host);
    if (host.kind == HOST_NAME && subdomains)
        rule->kind = RULE_SUBDOMAINS;
    else if (g_ascii_strcasecmp(name, "public") == 0)
        rule->kind = RULE_PUBLIC;
    return NULL;
}

const char *rule_parse(const char *typed, struct rule *out)
{
    /* The host is in brackets, or is bare IPv6, or has no colon. */
    static const char shape[] = "^(?|\\[([^]]*:[^]]*)\\]|([^/[]*:[^/]*:[^/]*)|([^/:]+))"
                                "(?:/([0-9]+))?(?::([^/]*))?(/.*)?$";
    g_autoptr(GRegex) regex = g_regex_new(shape, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *copy = g_strstrip(g_utf8_make_valid(typed, -1));
    const char *text = strip_url(copy);
    struct rule rule;

    if (!text)
        return "only http, https, ws and wss URLs can stand for a rule; write host:port";
    if (strpbrk(text, ", \t\r\n"))
        return "give one host in each rule";
    if (!g_regex_match(regex, text, 0, &match))
        return "this is not a host name or an IP address";

    g_autofree char *name = g_match_info_fetch(match, 1);
    g_autofree char *prefix = g_match_info_fetch(match, 2);
    g_autofree char *port = g_match_info_fetch(match, 3);
    g_autofree char *path = g_match_info_fetch(match, 4);
    const char *problem = set_host(&rule, name);

    if (!problem && prefix && *prefix)
        problem = set_prefix(&rule, name, prefix);
    if (problem)
        return problem;
    if (path && strlen(path) > 1)
        return "a rule has no path; name the host alone, and use \"approve\" for paths";
    if (port && strcmp(port, "*") == 0)
        rule.host.port = RULE_ANY_PORT;
    else if (port && *port && (rule.host.port = host_parse_port(port)) < 0)
        return "a port is a number from 1 to 65535, or *";
    spell(&rule);
    *out = rule;
    return NULL;
}

GArray *rule_parse_list(const json_t *list)
{
    GArray *rules = g_array_new(FALSE, FALSE, sizeof(struct rule));
    struct rule rule;

    for (size_t i = 0; i < json_array_size(list); i++)
        if (!rule_parse(json_string_value(json_array_get(list, i)) ?: "", &rule))
            g_array_append_val(rules, rule);
    return rules;
}

void rule_widen_ports(struct rule *rule)
{
    if (rule->host.port == RULE_WEB_PORTS)
        rule->host.port = RULE_ANY_PORT;
}

static bool has_port(const struct rule *rule, int port)
{
    return rule->host.port == port || rule->host.port == RULE_ANY_PORT ||
           (rule->host.port == RULE_WEB_PORTS && (port == 80 || port == 443));
}

static bool is_under(const char *name, const char *domain)
{
    size_t extra = strlen(name) - strlen(domain);

    return g_str_has_suffix(name, domain) && extra > 0 && name[extra - 1] == '.';
}

bool rule_has_address(const struct rule *rule, const struct address *address, int port)
{
    return rule->kind == RULE_ADDRESSES && has_port(rule, port) &&
           address_is_v4(address) == address_is_v4(&rule->host.address) &&
           address_within(address, &rule->host.address, rule->bits);
}

bool rule_matches(const struct rule *rule, const struct host *host)
{
    if (!has_port(rule, host->port))
        return false;
    switch (rule->kind) {
    case RULE_SUBDOMAINS:
        return host->kind == HOST_NAME && is_under(host->name, rule->host.name);
    case RULE_ADDRESSES:
        return host->kind == HOST_ADDRESS && rule_has_address(rule, &host->address, host->port);
    case RULE_PUBLIC:
        return host->kind == HOST_NAME ||
               (host->kind == HOST_ADDRESS && address_naming_bits(&host->address) == 0);
    default:
        return host_same(&rule->host, host);
    }
}

bool rule_opens(const struct rule *rule, const struct address *address, bool own, int port)
{
    int needed = own ? ADDRESS_BITS : address_naming_bits(address);

    if (rule->kind == RULE_PUBLIC)
        return needed == 0 && has_port(rule, port);
    return rule->bits >= needed && rule_has_address(rule, address, port);
}

bool rule_covers(const struct rule *outer, const struct rule *inner)
{
    const struct host *host = &inner->host;

    switch (inner->kind) {
    case RULE_ADDRESSES:
        /* A range inside `public` could hold a private one, so only a range covers a range. */
        if (outer->kind == RULE_PUBLIC ? inner->bits < ADDRESS_BITS : outer->bits > inner->bits)
            return false;
        return rule_opens(outer, &host->address,
                          inner->bits == ADDRESS_BITS && address_is_own(&host->address),
                          host->port);
    case RULE_SUBDOMAINS:
        if (outer->kind == RULE_SUBDOMAINS && host_same(&outer->host, host))
            return has_port(outer, host->port);
        return outer->kind != RULE_NAME && rule_matches(outer, host);
    case RULE_PUBLIC:
        return outer->kind == RULE_PUBLIC && has_port(outer, host->port);
    default:
        return rule_matches(outer, host);
    }
}
