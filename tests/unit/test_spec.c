#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

#include "sessiond/spec/ceiling.h"
#include "sessiond/spec/spec.h"

static struct failure failure;

/* JSON with single quotes, to keep the cases readable. */
static json_t *parse(const char *text)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    json_t *parsed = json_loads(json, 0, NULL);

    assert_non_null(parsed);
    return parsed;
}

/* The normalised spec, or NULL. */
static json_t *open_spec(const char *text, const char *ceiling_text)
{
    json_auto_t *given = parse(text);
    json_auto_t *bounds = ceiling_text ? parse(ceiling_text) : NULL;
    json_auto_t *ceiling = NULL;
    json_auto_t *spec = NULL;

    if (bounds)
        assert_int_equal(ceiling_normalize(bounds, "/nonexistent", 7420, &ceiling, &failure), 0);
    if (spec_normalize(given, "/nonexistent", 7420, &spec, &failure) < 0 ||
        (ceiling && ceiling_apply(ceiling, given, spec, &failure) < 0))
        return NULL;
    return json_incref(spec);
}

static void an_empty_spec_grants_nothing(void **state)
{
    json_auto_t *spec = open_spec("{}", NULL);

    assert_int_equal(get_int(json_object_get(spec, "screen"), "width"), 1280);
    assert_int_equal(get_int(spec, "ttl_s"), 3600);
    assert_int_equal(json_array_size(json_object_get(spec, "grants")), 0);
    assert_int_equal(json_array_size(json_object_get(json_object_get(spec, "network"), "allow")),
                     0);
    assert_null(json_object_get(spec, "keep"));
    assert_null(json_object_get(spec, "memory_mb"));
}

static void each_fault_is_named(void **state)
{
    static const char *const cases[][2] = {
        { "{'ttl': 5}", "ttl: unknown field; did you mean \"ttl_s\"?" },
        { "{'grants': ['exce']}", "grants[0]: unknown grant \"exce\"; did you mean \"exec\"?" },
        { "{'approve': [{'action': 'exce'}]}",
          "approve[0].action: unknown value \"exce\"; did you mean \"exec\"?" },
        { "{'approve': [{'action': 'click'}, {'action': 'clik'}]}", "approve[1].action: " },
        { "{'approve': [{'action': 7}]}", "approve[0].action: must be text" },
        { "{'screen': {'width': 10}}", "screen.width: must be a whole number from 320 to 3840" },
        { "{'timezone': '../../etc/passwd'}", "timezone: " },
        { "{'locale': 'en-US --no-sandbox'}", "locale: " },
        { "{'labels': {'a': 1}}", "labels: " },
        { "{'app': []}", "app: " },
        { "{'notify': {'url': 'file:///x'}}", "notify.url: " },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_null(open_spec(cases[i][0], NULL));
        assert_int_equal(failure.status, 400);
        assert_memory_equal(failure.message, cases[i][1], strlen(cases[i][1]));
    }
}

static void a_ceiling_denies_what_it_does_not_name(void **state)
{
    static const char ceiling[] = "{'network': {'allow': ['*.example.com']}, 'grants': ['files'],"
                                  " 'notify': ['https://hooks.example.com/a'], 'ttl_s': 60}";
    static const char *const cases[] = {
        "{'url': 'https://example.org'}",
        "{'network': {'allow': ['public']}}",
        "{'network': {'allow': ['localhost:3000']}}",
        "{'grants': ['exec']}",
        "{'app': ['xterm']}",
        "{'ttl_s': 61}",
        "{'disk_mb': 4096}",
        "{'folders': [{'host': '/usr/share', 'guest': 'x', 'mode': 'read'}]}",
        "{'notify': {'url': 'https://hooks.example.com/ab'}}",
        "{'notify': {'url': 'https://hooks.example.com/a/../b'}}",
        "{'notify': {'url': 'https://hooks.example.com/a/%2e%2E/b'}}",
        "{'notify': {'url': 'https://hooks.example.com/a/..?b'}}",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_null(open_spec(cases[i], ceiling));
        assert_string_equal(failure.code, "beyond_ceiling");
    }
}

static void a_webhook_may_be_at_or_below_the_ceilings(void **state)
{
    for (const char *const *rest = NAMES("", "/", "/b%20c?d=e"); *rest; rest++) {
        g_autofree char *text =
            g_strdup_printf("{'notify': {'url': 'https://hooks.example.com/a%s'}}", *rest);
        json_auto_t *spec = open_spec(text, "{'notify': ['https://hooks.example.com/a']}");

        assert_non_null(spec);
    }
}

static void defaults_sink_to_the_ceiling(void **state)
{
    json_auto_t *spec = open_spec("{'url': 'https://a.example.com'}",
                                  "{'network': {'allow': ['public'], 'deny': ['b.example.com']},"
                                  " 'ttl_s': 60, 'max_actions': 9}");

    assert_int_equal(get_int(spec, "ttl_s"), 60);
    assert_int_equal(get_int(spec, "max_actions"), 9);
    assert_true(
        has_text(json_object_get(json_object_get(spec, "network"), "deny"), "b.example.com"));
}

static void a_redacted_spec_holds_no_secret(void **state)
{
    json_auto_t *spec = open_spec(
        "{'notify': {'url': 'https://hooks.example.com/canary', 'secret': 'canary'}, 'secrets':"
        " [{'name': 'pw', 'value': 'canary-value', 'host': 'example.com', 'method': 'POST',"
        " 'path': '/login', 'field': 'password'}]}",
        NULL);
    json_auto_t *redacted = spec_redact(spec);
    g_autofree char *before = json_dumps(spec, 0);
    g_autofree char *after = json_dumps(redacted, 0);

    assert_non_null(strstr(before, "canary-value"));
    assert_null(strstr(after, "canary"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_spec_grants_nothing),
        cmocka_unit_test(each_fault_is_named),
        cmocka_unit_test(a_ceiling_denies_what_it_does_not_name),
        cmocka_unit_test(a_webhook_may_be_at_or_below_the_ceilings),
        cmocka_unit_test(defaults_sink_to_the_ceiling),
        cmocka_unit_test(a_redacted_spec_holds_no_secret),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
