#include "sessiond/egress/route/network.h"

#include <string.h>

#include "common/fields.h"

static const struct rule *rule_at(const GArray *rules, guint index)
{
    return &g_array_index(rules, struct rule, index);
}

static void update_list(GArray **list, const json_t *rules)
{
    if (*list && !rules)
        return;
    g_clear_pointer(list, g_array_unref);
    *list = rule_parse_list(rules);
}

void network_update(struct network *network, const json_t *rules)
{
    update_list(&network->allow, json_object_get(rules, "allow"));
    update_list(&network->deny, json_object_get(rules, "deny"));
    for (guint i = 0; i < network->deny->len; i++)
        rule_widen_ports(&g_array_index(network->deny, struct rule, i));
}

static bool opens(const struct rule *rule, const struct host *host, bool own)
{
    return host->kind == HOST_ADDRESS ? rule_opens(rule, &host->address, own, host->port)
                                      : rule_matches(rule, host);
}

static const struct rule *opener(const struct network *network, const struct host *host, bool own)
{
    for (guint i = 0; i < network->allow->len; i++)
        if (opens(rule_at(network->allow, i), host, own))
            return rule_at(network->allow, i);
    if (host->kind == HOST_ADDRESS && address_is_link_local(&host->address))
        return NULL;
    return network->has_url && opens(&network->url, host, own) ? &network->url : NULL;
}

static const char *suggest(struct ruling *ruling, const struct host *host)
{
    g_strlcpy(ruling->suggestion, rule_for_host(host).text, sizeof(ruling->suggestion));
    return ruling->suggestion;
}

static int judge_address(const struct network *network, const struct destination *destination,
                         size_t index, struct ruling *ruling, struct failure *failure)
{
    struct host address = destination_address(destination, index);
    bool own = destination->own[index];

    if ((!own && address_naming_bits(&destination->addresses[index]) == 0) ||
        opener(network, &address, own))
        return 0;
    return refuse(failure, 403, "private_address",
                  "%s leads to %s, which is %s. To allow that, add the rule \"%s\" to "
                  "network.allow.",
                  destination->host.name, address.name,
                  own ? "the machine that runs this session" : "not a public address",
                  suggest(ruling, &address));
}

/* No such name is on the internet: see RFC 6762, appendix G, and RFC 8375. */
static bool is_intranet_name(const char *name)
{
    const char *dot = strrchr(name, '.');

    return !dot || g_strv_contains(NAMES("arpa", "corp", "home", "internal", "intranet", "lan",
                                         "local", "localdomain", "private", "svc"),
                                   dot + 1);
}

static bool is_named(const struct network *network, const struct host *host)
{
    for (guint i = 0; i < network->allow->len; i++)
        if (rule_at(network->allow, i)->kind != RULE_PUBLIC &&
            rule_matches(rule_at(network->allow, i), host))
            return true;
    return network->has_url && rule_matches(&network->url, host);
}

static bool reaches_daemon(const struct network *network, const struct destination *destination)
{
    bool own = destination->host.kind == HOST_LOCALHOST;

    for (size_t i = 0; i < destination->count; i++)
        own |= destination->own[i];
    return own && destination->host.port == network->daemon_port;
}

int network_judge(const struct network *network, const struct destination *destination,
                  struct ruling *ruling, struct failure *failure)
{
    const struct host *host = &destination->host;
    char name[HOST_MAX_TEXT];

    *ruling = (struct ruling){ 0 };
    host_format(host, host->port == 80 ? 80 : 443, name);
    if (reaches_daemon(network, destination))
        return refuse(failure, 403, "daemon_port", "%s is Mayfly's own port. No rule can allow it.",
                      name);
    for (guint i = 0; i < network->deny->len; i++) {
        const struct rule *rule = rule_at(network->deny, i);

        if (destination_matches(destination, rule)) {
            g_strlcpy(ruling->rule, rule->text, sizeof(ruling->rule));
            return refuse(failure, 403, "denied",
                          "%s is refused by the rule \"%s\" in network.deny, which wins over every "
                          "allow rule.",
                          name, rule->text);
        }
    }

    const struct rule *rule = opener(network, host, false);
    if (!rule)
        return refuse(failure, 403, "not_allowed",
                      "%s is not on this session's allowlist. To allow it, add the rule \"%s\" to "
                      "network.allow.",
                      name, suggest(ruling, host));
    if (destination->unknown && is_intranet_name(host->name) && !is_named(network, host))
        return refuse(failure, 403, "private_address",
                      "%s is not a public name. To allow it, add the rule \"%s\" to network.allow.",
                      name, suggest(ruling, host));
    for (size_t i = 0; i < destination->count; i++) {
        int r = judge_address(network, destination, i, ruling, failure);
        if (r < 0)
            return r;
    }
    g_strlcpy(ruling->rule, rule->text, sizeof(ruling->rule));
    return 0;
}

static void add_port(const struct network *network, json_t *ports, int port)
{
    struct destination destination = { { HOST_LOCALHOST, "localhost", .port = port } };
    struct ruling ruling;
    struct failure failure;

    for (size_t i = 0; i < json_array_size(ports); i++)
        if (json_integer_value(json_array_get(ports, i)) == port)
            return;
    if (network_judge(network, &destination, &ruling, &failure) == 0)
        json_array_append_new(ports, json_integer(port));
}

static void add_ports(const struct network *network, json_t *ports, const struct rule *rule)
{
    if (rule->kind != RULE_LOCALHOST)
        return;
    add_port(network, ports, rule->host.port == RULE_WEB_PORTS ? 80 : rule->host.port);
    if (rule->host.port == RULE_WEB_PORTS)
        add_port(network, ports, 443);
}

json_t *network_loopback_ports(const struct network *network)
{
    json_t *ports = json_array();

    if (network->has_url)
        add_ports(network, ports, &network->url);
    for (guint i = 0; i < network->allow->len; i++)
        add_ports(network, ports, rule_at(network->allow, i));
    return ports;
}

json_t *network_preview_ports(const struct network *network, const json_t *rules)
{
    struct network next = *network;

    next.allow = g_array_copy(network->allow);
    next.deny = g_array_copy(network->deny);
    network_update(&next, rules);

    json_t *ports = network_loopback_ports(&next);
    g_array_unref(next.allow);
    g_array_unref(next.deny);
    return ports;
}
