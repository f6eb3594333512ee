#include "sessiond/api/http/assets.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/io.h"
#include "common/process.h"

enum {
    MAX_ASSET_SIZE = 8 << 20
};

static const char *media_type(const char *file)
{
    static const char *const types[][2] = {
        { ".html", "text/html; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".css", "text/css; charset=utf-8" },
        { ".svg", "image/svg+xml" },
        { ".png", "image/png" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(file, types[i][0]))
            return types[i][1];
    return NULL;
}

static char *asset_file(const char *path)
{
    static const char novnc[] = "/assets/novnc/";
    static const char ours[] = "/assets/";
    g_autofree char *web = process_installed_path("share/mayfly/web");

    if (strcmp(path, "/") == 0 || g_str_has_prefix(path, "/view/"))
        return g_build_filename(web, "index.html", NULL);
    if (strstr(path, "/."))
        return NULL;
    if (g_str_has_prefix(path, novnc) && g_str_has_suffix(path, ".js"))
        return g_build_filename("/usr/share/novnc", path + strlen(novnc), NULL);
    return g_str_has_prefix(path, ours) ? g_build_filename(web, path + strlen(ours), NULL) : NULL;
}

int asset_find(const char *path, GBytes **content, const char **type)
{
    g_autofree char *file = asset_file(path);

    if (!file || !media_type(file) || io_read_file(AT_FDCWD, file, MAX_ASSET_SIZE, content) < 0)
        return -ENOENT;
    *type = media_type(file);
    return 0;
}

char *assets_policy(const char *const *framers)
{
    g_autofree char *list = framers && *framers ? g_strjoinv(" ", (char **)framers) : NULL;

    return g_strdup_printf("default-src 'none'; script-src 'self'; style-src 'self'; "
                           "img-src 'self' blob: data:; media-src 'self' blob: data:; "
                           "connect-src 'self'; base-uri 'none'; form-action 'none'; "
                           "frame-ancestors %s",
                           list ?: "'none'");
}
