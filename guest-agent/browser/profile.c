#include "guest-agent/browser/profile.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/fields.h"
#include "common/process.h"
#include "guest-agent/browser/downloads.h"

#define PREFERENCES GUEST_PROFILE "/Default/Preferences"

/* Over TLS the browser speaks HTTP/2 to a proxy, so that held requests do not use up its six
 * connections to a plain site. Egress takes that only in a session with approvals. */
#define PROXY GUEST_PROXY_ADDRESS ":" G_STRINGIFY(GUEST_PROXY_PORT)
#define PROXIES "http=https://" PROXY "," PROXY ";https=" PROXY

static json_t *read_settings(const char *name, struct failure *failure)
{
    g_autofree char *path = process_installed_path("share/mayfly/guest/chromium.json");
    json_error_t error;
    json_auto_t *settings = json_load_file(path, 0, &error);

    if (!json_object_get(settings, name))
        failure_set(failure, 500, "broken_installation",
                    "cannot read \"%s\" in share/mayfly/guest/chromium.json (%s): install Mayfly "
                    "again",
                    name, error.text);
    return json_incref(json_object_get(settings, name));
}

static int write_json(const char *path, const json_t *json, struct failure *failure)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (g_mkdir_with_parents(folder, 0755) < 0 || json_dump_file(json, path, 0) < 0)
        return fail_errno(failure, -errno, "cannot write %s", path);
    return 0;
}

/* The policy takes each certificate as its base64 alone. */
static json_t *list_certificates(const char *pem)
{
    g_auto(GStrv) blocks = g_strsplit(pem ?: "", "-----BEGIN CERTIFICATE-----", -1);
    json_t *list = json_array();

    for (size_t i = 1; blocks[0] && blocks[i]; i++) {
        g_autoptr(GString) text = g_string_new(NULL);

        for (const char *at = blocks[i]; *at && *at != '-'; at++)
            if (!g_ascii_isspace(*at))
                g_string_append_c(text, *at);
        json_array_append_new(list, json_string(text->str));
    }
    return list;
}

static int write_policies(const json_t *spec, struct failure *failure)
{
    json_auto_t *policies = read_settings("policies", failure);

    if (!policies)
        return -EINVAL;
    json_object_set_new(policies, "CACertificates", list_certificates(get_text(spec, "ca_pem")));
    json_object_set_new(policies, "DefaultDownloadDirectory", json_string(DOWNLOADS_FOLDER));

    int r = write_json("/etc/chromium/policies/managed/mayfly.json", policies, failure);
    return r < 0 ? r
                 : write_json("/etc/opt/chrome/policies/managed/mayfly.json", policies, failure);
}

static int write_preferences(const json_t *spec, struct failure *failure)
{
    const char *locale = get_text(spec, "locale") ?: "en-US";
    int language = (int)strcspn(locale, "-");
    g_autofree char *languages =
        locale[language] ? g_strdup_printf("%s,%.*s", locale, language, locale) : g_strdup(locale);
    const json_t *screen = json_object_get(spec, "screen");
    json_auto_t *ours = read_settings("preferences", failure);
    json_auto_t *preferences = json_load_file(PREFERENCES, 0, NULL) ?: json_object();

    if (!ours)
        return -EINVAL;
    json_object_set_new(
        ours, "intl",
        json_pack("{ssss}", "accept_languages", languages, "selected_languages", languages));
    /* The size that the window manager will give it, so that it is laid out once. The flag for
     * this would also size pop-ups. */
    json_object_set_new(json_object_get(ours, "browser"), "window_placement",
                        json_pack("{si si sO sO}", "left", 0, "top", 0, "right",
                                  json_object_get(screen, "width"), "bottom",
                                  json_object_get(screen, "height")));
    /* With the rest of a saved placement, the window would be a pixel short each way. */
    json_object_del(json_object_get(preferences, "browser"), "window_placement");
    json_object_update_recursive(preferences, ours);
    return write_json(PREFERENCES, preferences, failure);
}

int profile_prepare(const json_t *spec, struct failure *failure)
{
    int r = write_policies(spec, failure);

    /* Left by a browser that was killed or checkpointed; no other can be using this profile. */
    unlink(GUEST_PROFILE "/SingletonLock");
    unlink(GUEST_PROFILE "/SingletonSocket");
    unlink(GUEST_PROFILE "/SingletonCookie");
    mkdir(DOWNLOADS_FOLDER, 0755);
    return r < 0 ? r : write_preferences(spec, failure);
}

static void add_joined(GStrvBuilder *builder, const char *flag, json_t *names)
{
    g_autoptr(GString) text = g_string_new(flag);
    size_t i = 0;
    json_t *name = NULL;

    json_array_foreach (names, i, name)
        g_string_append_printf(text, "%s%s", i ? "," : "", json_string_value(name));
    g_strv_builder_add(builder, text->str);
}

GStrv profile_command(const char *program, struct failure *failure)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    json_auto_t *flags = read_settings("flags", failure);
    json_auto_t *features = read_settings("disabled_features", failure);
    size_t i = 0;
    json_t *flag = NULL;

    if (!flags || !features)
        return NULL;
    g_strv_builder_add_many(builder, program, "--remote-debugging-pipe",
                            "--user-data-dir=" GUEST_PROFILE, "--proxy-server=" PROXIES,
                            "--proxy-bypass-list=<-loopback>", NULL);
    json_array_foreach (flags, i, flag)
        g_strv_builder_add(builder, json_string_value(flag));
    add_joined(builder, "--disable-features=", features);
    return g_strv_builder_end(builder);
}
