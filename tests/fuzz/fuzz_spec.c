/* A spec and a ceiling, a line each. Normalising twice changes nothing, what a ceiling lets
 * through lies within it, and the copy for the log has no secret. */
#include "sessiond/spec/ceiling.h"
#include "sessiond/spec/spec.h"
#include "tests/fuzz/support/input.h"

#define STATE_DIR "/var/lib/mayfly"

enum {
    DAEMON_PORT = 7070
};

typedef int normalizer(json_t *given, const char *state_dir, int daemon_port, json_t **out,
                       struct failure *failure);

static json_t *normalize_twice(normalizer *normalize, json_t *given)
{
    json_auto_t *again = NULL;
    struct failure failure;
    json_t *normal;

    if (normalize(given, STATE_DIR, DAEMON_PORT, &normal, &failure) < 0) {
        check_refusal(&failure);
        return NULL;
    }
    if (normalize(normal, STATE_DIR, DAEMON_PORT, &again, &failure) < 0)
        g_error("the normal form is refused: %s", failure.message);
    check_same_json(normal, again);
    return normal;
}

static void check_redacted(const json_t *spec)
{
    json_auto_t *redacted = spec_redact(spec);
    const json_t *secrets = json_object_get(redacted, "secrets");

    for (size_t i = 0; i < json_array_size(secrets); i++)
        g_assert(!json_object_get(json_array_get(secrets, i), "value"));
    g_assert(!json_object_get(json_object_get(redacted, "notify"), "url"));
    g_assert(!json_object_get(json_object_get(redacted, "notify"), "secret"));
}

static void check_subset(const json_t *small, const json_t *large)
{
    for (size_t i = 0; i < json_array_size(small); i++)
        g_assert(has_text(large, json_string_value(json_array_get(small, i))));
}

static void check_within(const json_t *ceiling, const json_t *given, json_t *spec)
{
    struct failure failure;

    if (ceiling_apply(ceiling, given, spec, &failure) < 0) {
        check_refusal(&failure);
        return;
    }
    for (const struct spec_limit *limit = spec_limits; limit->name; limit++) {
        int64_t most = get_int(ceiling, limit->name), set = get_int(spec, limit->name);

        g_assert(most == 0 || (set > 0 && set <= most));
    }
    check_subset(json_object_get(spec, "grants"), json_object_get(ceiling, "grants"));
    check_subset(json_object_get(json_object_get(ceiling, "network"), "deny"),
                 json_object_get(json_object_get(spec, "network"), "deny"));

    json_auto_t *again = normalize_twice(spec_normalize, spec);
    g_assert(again && ceiling_apply(ceiling, spec, again, &failure) == 0);
    check_same_json(spec, again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = { bytes, size };
    json_auto_t *given = input_json(&input);
    json_auto_t *given_ceiling = input_json(&input);
    json_auto_t *spec = given ? normalize_twice(spec_normalize, given) : NULL;
    json_auto_t *ceiling = given_ceiling ? normalize_twice(ceiling_normalize, given_ceiling) : NULL;

    if (spec)
        check_redacted(spec);
    if (spec && ceiling)
        check_within(ceiling, given, spec);
    return 0;
}
