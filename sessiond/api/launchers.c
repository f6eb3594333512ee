#include "sessiond/api/launchers.h"

#include <string.h>

#include "common/fields.h"
#include "common/text.h"
#include "sessiond/api/host.h"
#include "sessiond/spec/ceiling.h"

enum {
    MAX_LAUNCHERS = 10000,
    MAX_NAME = 64,
    DEFAULT_MAX_SESSIONS = 10
};

static const char file_name[] = "launchers.json";
static GMutex lock;
static json_t *launchers; /* by their token's digest, so a look-up's time tells nothing */

int launchers_load(struct failure *failure)
{
    json_auto_t *stored = NULL;
    int r = state_read(host.state_fd, file_name, &stored);

    if (r < 0 && r != -ENOENT)
        return fail_errno(failure, r, "cannot read %s/%s", host.state_dir, file_name);
    launchers = json_incref(json_object_get(stored, "launchers")) ?: json_object();
    return 0;
}

json_t *launchers_find(const char *token)
{
    g_autofree char *digest = token_digest(token);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);

    return json_deep_copy(json_object_get(launchers, digest));
}

/* Sets or, with NULL, removes one launcher: on disk first, so that a failure changes nothing. */
static int store(const char *digest, json_t *launcher, struct failure *failure)
{
    json_auto_t *changed = json_copy(launchers);

    if (launcher)
        json_object_set_new(changed, digest, json_deep_copy(launcher));
    else
        json_object_del(changed, digest);

    json_auto_t *file = json_pack("{s:O}", "launchers", changed);
    int r = state_write(host.state_fd, file_name, file);
    if (r < 0)
        return fail_errno(failure, r, "cannot write %s", file_name);
    json_decref(launchers);
    launchers = json_incref(changed);
    return 0;
}

static const char *digest_of(const char *name_or_id)
{
    const char *digest;
    json_t *launcher;

    json_object_foreach (launchers, digest, launcher)
        if (strcmp(get_text(launcher, "name"), name_or_id) == 0 ||
            strcmp(get_text(launcher, "id"), name_or_id) == 0)
            return digest;
    return NULL;
}

static int add(json_t *body, json_t **out, struct failure *failure)
{
    struct fields f = fields_open(body, "", NAMES("name", "ceiling", "max_sessions"), failure);
    const char *name = fields_text(&f, "name", MAX_NAME, "");
    json_int_t max_sessions = fields_int(&f, "max_sessions", 0, 100000, DEFAULT_MAX_SESSIONS);
    json_t *ceiling = NULL;

    if (!*name)
        fields_refuse(&f, "name", "missing_field", "give the launcher a name");

    int r = f.error
                ?: ceiling_normalize(fields_get(&f, "ceiling"), host.state_dir, host.port, &ceiling,
                                     failure);
    if (r < 0)
        return r;

    g_autofree char *id = text_random_hex(8);
    g_autofree char *digits = text_random_hex(32);
    g_autofree char *token = g_strconcat("mf.launcher.", digits, NULL);
    g_autofree char *digest = token_digest(token);
    json_auto_t *launcher = json_pack("{s:s, s:s, s:o, s:I}", "id", id, "name", name, "ceiling",
                                      ceiling, "max_sessions", max_sessions);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);

    if (digest_of(name))
        return refuse(failure, 409, "name_taken", "a launcher is already named \"%s\"", name);
    if (json_object_size(launchers) >= MAX_LAUNCHERS)
        return refuse(failure, 429, "too_many_tokens", "the limit is %d launchers", MAX_LAUNCHERS);
    r = store(digest, launcher, failure);
    if (r < 0)
        return r;
    json_object_set_new(launcher, "token", json_string(token));
    *out = json_incref(launcher);
    return 0;
}

void on_launcher_add(struct request *request)
{
    struct failure failure;
    json_t *launcher = NULL;

    if (add(request->body, &launcher, &failure) < 0)
        respond_failure(request, &failure);
    else
        respond_json(request, 201, launcher);
}

void on_launcher_list(struct request *request)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    json_t *list = json_array();
    const char *digest;
    json_t *launcher;

    json_object_foreach (launchers, digest, launcher)
        json_array_append_new(list, json_deep_copy(launcher));
    respond_json(request, 200, json_pack("{s:o}", "tokens", list));
}

void on_launcher_revoke(struct request *request)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_autofree char *digest = g_strdup(digest_of(request->item));
    struct failure failure;

    if (!digest)
        respond_error(request, 404, "unknown_token", "no launcher has that name or id");
    else if (store(digest, NULL, &failure) < 0)
        respond_failure(request, &failure);
    else
        respond_json(request, 200, json_pack("{s:b}", "revoked", true));
}
