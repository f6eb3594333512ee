#include "sessiond/api/sessions/update.h"

#include "common/fields.h"
#include "sessiond/api/host/host.h"
#include "sessiond/api/sessions/link.h"
#include "sessiond/api/sessions/sessions.h"
#include "sessiond/policy/policy.h"
#include "sessiond/spec/ceiling.h"

enum {
    /* These only bound the work: policy_network_normalize judges the lists that result. */
    MAX_EDITS = 4096,
    MAX_RULE_BYTES = 4096,
};

static bool remove_rule(json_t *rules, const char *rule)
{
    size_t before = json_array_size(rules);

    for (size_t i = before; i-- > 0;)
        if (g_ascii_strcasecmp(json_string_value(json_array_get(rules, i)), rule) == 0)
            json_array_remove(rules, i);
    return json_array_size(rules) < before;
}

static int apply_edit(json_t *edit, json_t *allow, json_t *deny, struct failure *failure)
{
    struct fields f = fields_open(edit, "edit_network", NAMES("allow", "deny", "remove"), failure);
    json_t *unwanted = fields_texts(&f, "remove", MAX_EDITS, MAX_RULE_BYTES);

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
    return f.error;
}

/* Sets the body's `network` to the session's present rules, with `edit` made. */
static int resolve_edit(struct request *request, json_t *edit, struct failure *failure)
{
    json_auto_t *status = NULL;
    int r = session_status(request, request->session, -1, &status, failure);

    if (r < 0)
        return r;

    json_t *allow = json_object_get(json_object_get(status, "network"), "allow");
    json_t *deny = json_object_get(json_object_get(status, "network"), "deny");
    json_object_set_new(request->body, "network",
                        json_pack("{s:O, s:O}", "allow", allow, "deny", deny));
    return apply_edit(edit, allow, deny, failure);
}

static int update(struct request *request, struct failure *failure)
{
    const json_t *ceiling = json_object_get(request->caller.launcher, "ceiling");
    struct fields f =
        fields_open(request->body, "", NAMES("ttl_s", "network", "edit_network"), failure);
    json_t *edit = fields_get(&f, "edit_network");
    AUTO_MESSAGE struct message answer = { 0 };
    /* So that no other change comes between an edit's reading and its writing. */
    AUTO_CLOSE int turn = entry_lock(host.state_fd, request->session);

    if (turn < 0 && turn != -ENOENT) /* if the session has just ended, its link says why */
        return fail_errno(failure, turn, "cannot lock the session's entry");
    if (edit && fields_get(&f, "network"))
        fields_refuse(&f, "edit_network", "invalid_field", "give this or \"network\", not both");

    int r = f.error ?: edit ? resolve_edit(request, edit, failure) : 0;
    json_t *network = fields_get(&f, "network");

    json_object_del(request->body, "edit_network");
    if (r == 0 && network)
        r = policy_network_normalize(network, host.port, failure);
    if (r == 0 && network && ceiling)
        r = ceiling_apply_network(ceiling, network, failure);

    AUTO_CLOSE int link = r ?: link_ask(request, NULL, &answer, failure);
    return MIN(link, 0);
}

void on_update(struct request *request)
{
    struct failure failure;

    if (update(request, &failure) < 0)
        respond_failure(request, &failure);
    else
        on_status(request);
}
