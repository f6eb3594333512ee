/* Two rules and a host, a line each. Each has one spelling, a rule that is suggested for a host
 * means that host alone, and a ceiling that covers a rule opens all that the rule does. */
#include "sessiond/policy/rule.h"
#include "tests/fuzz/support/input.h"

static void check_spelling(const struct rule *rule)
{
    struct rule again;

    g_assert_cmpstr(rule_parse(rule->text, &again), ==, NULL);
    g_assert_cmpstr(again.text, ==, rule->text);
    g_assert(again.kind == rule->kind && again.bits == rule->bits);
    g_assert(again.host.port == rule->host.port && host_same(&again.host, &rule->host));
}

static bool read_rule(struct input *input, struct rule *rule)
{
    g_autofree char *typed = input_text(input);

    if (rule_parse(typed, rule))
        return false;
    check_spelling(rule);
    return true;
}

static bool read_host(struct input input, struct host *host)
{
    char text[HOST_MAX_TEXT];
    struct host again;

    if (!host_parse((const char *)input.at, input.left, 443, host))
        return false;
    host_format(host, 443, text);
    g_assert(host_parse(text, strlen(text), 443, &again));
    g_assert_cmpstr(again.name, ==, host->name);
    g_assert(again.kind == host->kind && again.port == host->port);

    struct rule suggested = rule_for_host(host);
    g_assert(rule_matches(&suggested, host));
    check_spelling(&suggested);
    return true;
}

static bool opens(const struct rule *rule, const struct host *host)
{
    return host->kind == HOST_ADDRESS
               ? rule_opens(rule, &host->address, address_is_own(&host->address), host->port)
               : rule_matches(rule, host);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = { bytes, size };
    struct rule outer, inner;
    struct host host;
    bool has_outer = read_rule(&input, &outer);
    bool has_inner = read_rule(&input, &inner);

    if (read_host(input, &host) && has_outer && has_inner && rule_covers(&outer, &inner))
        g_assert(!opens(&inner, &host) || opens(&outer, &host));
    return 0;
}
