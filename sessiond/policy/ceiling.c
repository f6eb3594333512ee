#include "sessiond/policy/policy.h"

#include <glib.h>

#include "common/fields.h"
#include "sessiond/policy/rule.h"

static bool is_covered(const struct rule *wanted, const GArray *ceiling)
{
    for (guint i = 0; i < ceiling->len; i++)
        if (rule_covers(&g_array_index(ceiling, struct rule, i), wanted))
            return true;
    return false;
}

static int refuse_beyond(struct failure *failure, const char *place, const char *rule)
{
    return refuse(failure, 403, "beyond_ceiling",
                  "%s: %s is beyond this token's ceiling; ask the owner for a token whose ceiling "
                  "names it",
                  place, rule);
}

int policy_within(const json_t *wanted, const json_t *ceiling, struct failure *failure)
{
    const json_t *allow = json_object_get(json_object_get(wanted, "network") ?: wanted, "allow");
    const char *url = get_text(wanted, "url");
    g_autoptr(GArray) limits = rule_parse_list(ceiling);
    g_autoptr(GArray) rules = rule_parse_list(allow);
    struct host host;
    const char *rest;
    bool tls;

    if (rules->len != json_array_size(allow) || (url && !host_parse_url(url, &host, &tls, &rest)))
        return fail_errno(failure, -EINVAL, "the spec was not normalised");
    for (guint i = 0; i < rules->len; i++) {
        const struct rule *rule = &g_array_index(rules, struct rule, i);

        if (!is_covered(rule, limits))
            return refuse_beyond(failure, "network.allow", rule->text);
    }
    if (url) {
        struct rule rule = rule_for_url(&host);

        if (!is_covered(&rule, limits))
            return refuse_beyond(failure, "url", rule.text);
    }
    return 0;
}
