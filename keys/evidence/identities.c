#include "keys/evidence/identities.h"

#include <string.h>

#include "common/files/file.h"
#include "keys/evidence/bech32.h"

#define PREFIX "AGE-SECRET-KEY-"

enum {
    KEY_LENGTH = 74
};

/* The line itself is never repeated: it may be most of a key. */
static const char *fault_of(const char *line)
{
    if (g_str_has_prefix(line, "age1"))
        return "it holds a public key; the identity is the file that age-keygen wrote";
    if (!g_str_has_prefix(line, PREFIX "1"))
        return "it has a line that is neither a comment nor an " PREFIX "1… key";
    if (strlen(line) != KEY_LENGTH || !bech32_is_valid(line, strlen(PREFIX)))
        return "a key is cut or mistyped; copy it again";
    return NULL;
}

char *identities_parse(const char *text, const char *name, struct failure *failure)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    g_autoptr(GString) keys = g_string_new(NULL);
    const char *fault = NULL;

    for (char **each = lines; *each && !fault; each++) {
        const char *line = g_strstrip(*each);

        /* For a plugin's identity, age would run the program that it names. */
        if (*line == '\0' || *line == '#' || g_str_has_prefix(line, "AGE-PLUGIN-"))
            continue;
        fault = fault_of(line);
        g_string_append_printf(keys, "%s\n", line);
    }
    if (!fault && keys->len > 0)
        return g_string_free(g_steal_pointer(&keys), FALSE);
    failure_set(failure, 400, "wrong_identity", "%s is not an age identity: %s", name,
                fault ?: "it holds no " PREFIX "1… key");
    return NULL;
}

char *identities_read(const char *path, struct failure *failure)
{
    g_autofree char *text = file_read_ascii(path, failure);

    return text ? identities_parse(text, path, failure) : NULL;
}
