#include "sessiond/policy/policy.h"

#include <glib.h>

#include "common/fields.h"

enum {
    /* These only bound the work: policy_network_normalize judges the lists that result. */
    MAX_EDITS = 4096,
    MAX_RULE_BYTES = 4096,
};

static bool remove_rule(json_t *rules, const char *rule)
{
    size_t before = json_array_size(rules);

    for (size_t i = before; i-- > 0;)
        if (g_ascii_strcasecmp(json_string_value(json_array_get(rules, i)) ?: "", rule) == 0)
            json_array_remove(rules, i);
    return json_array_size(rules) < before;
}

int policy_network_edit(json_t *change, const json_t *present, struct failure *failure)
{
    json_t *allow = json_copy(json_object_get(present, "allow")) ?: json_array();
    json_t *deny = json_copy(json_object_get(present, "deny")) ?: json_array();
    struct fields f = fields_open(json_object_get(change, "edit_network"), "edit_network",
                                  NAMES("allow", "deny", "remove"), failure);
    json_t *unwanted = fields_texts(&f, "remove", MAX_EDITS, MAX_RULE_BYTES);

    json_object_set_new(change, "network", json_pack("{s:o, s:o}", "allow", allow, "deny", deny));
    for (size_t i = 0; f.error == 0 && i < json_array_size(unwanted); i++) {
        const char *rule = json_string_value(json_array_get(unwanted, i));
        bool was_allowed = remove_rule(allow, rule);

        if (!remove_rule(deny, rule) && !was_allowed)
            return refuse(failure, 404, "not_found",
                          "there is no rule \"%.200s\"; the status and `mayfly allow` show them as "
                          "they are spelled",
                          rule);
    }
    json_array_extend(allow, fields_texts(&f, "allow", MAX_EDITS, MAX_RULE_BYTES));
    json_array_extend(deny, fields_texts(&f, "deny", MAX_EDITS, MAX_RULE_BYTES));
    json_object_del(change, "edit_network");
    return f.error;
}
