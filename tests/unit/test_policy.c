#include "tests/unit/unit.h"

#include <string.h>

#include "common/fields.h"
#include "sessiond/policy/policy.h"
#include "sessiond/policy/rule.h"

enum {
    DAEMON_PORT = 7420
};

/* JSON with ' for ". */
static json_t *parse(const char *text)
{
    g_autofree char *copy = g_strdelimit(g_strdup(text), "'", '"');
    json_t *json = json_loads(copy, 0, NULL);

    assert_non_null(json);
    return json;
}

static void rules_are_read_as_people_type_them(void **state)
{
    static const char *const cases[][2] = {
        { " Example.COM. ", "example.com" },
        { "https://ada:pw@Example.com:8443/a/b?c#d", "example.com:8443" },
        { "wss://example.com", "example.com" },
        { "example.com/", "example.com" },
        { "*.Example.com:*", "*.example.com:*" },
        { "Bücher.example", "xn--bcher-kva.example" },
        { "*.faß.de", "*.xn--fa-hia.de" },
        { "例え。テスト", "xn--r8jz45g.xn--zckzah" },
        { "PUBLIC:8080", "public:8080" },
        { "Public.", "public." },
        { "http://127.0.0.1:3000/", "localhost:3000" },
        { "[::1]:3000", "localhost:3000" },
        { "0.0.0.0:3000", "localhost:3000" },
        { "app.localhost:3000", "localhost:3000" },
        { "0xa.1", "10.0.0.1" },
        { "10.1.2.3/8", "10.0.0.0/8" },
        { "10.0.0.0/8:5432", "10.0.0.0/8:5432" },
        { "0.0.0.0/0", "0.0.0.0/0" },
        { "http://10.1.2.3/8", "10.1.2.3" },
        { "2001:DB8:0::1", "[2001:db8::1]" },
        { "fd00::1/8", "[fd00::]/8" },
        { "[fd00::]/8:*", "[fd00::]/8:*" },
        { "[::ffff:10.0.0.1]:81", "10.0.0.1:81" },
    };
    struct rule rule;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (size_t j = 0; j < 2; j++) {
            assert_string_equal(rule_parse(cases[i][j], &rule) ?: rule.text, cases[i][1]);
        }
    }
}

static void what_is_no_rule_is_refused(void **state)
{
    const char *const *cases =
        NAMES("", "*", ".example.com", "a.*.com", "*example.com", "*.", "*.10.0.0.1", "a..com",
              "a.com,b.com", "a.com b.com", "a.com:0", "a.com:65536", "a.com:http", "a.com/admin",
              "a.com/8", "10.0.0.0/33", "10.0.0.256", "1.2.3.4.5", "[::1", "[a.com]", "ftp://a.com",
              "a%00.com", "\xff.com", "fe80::1%eth0", "http://", "a／b.com");
    g_autofree char *too_long = g_strnfill(64, 'a');
    struct rule rule;

    for (; *cases; cases++)
        if (!rule_parse(*cases, &rule))
            fail_msg("\"%s\" was read as %s", *cases, rule.text);
    assert_non_null(rule_parse(too_long, &rule));
    assert_false(host_parse("a.com\0.b.com", 12, 80, &rule.host));
}

static bool is_public(const char *text)
{
    struct address address;

    assert_true(address_parse(text, &address));
    return address_naming_bits(&address) == 0;
}

static void public_leaves_out_every_special_range(void **state)
{
    const char *const *special =
        NAMES("0.1.2.3", "10.255.255.255", "100.64.0.0", "127.9.9.9", "169.254.0.1", "172.16.0.0",
              "172.31.255.255", "192.168.0.1", "198.19.0.1", "224.0.0.1", "255.255.255.255",
              "::", "::1", "::10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1",
              "2002:a00:1::", "2001::1", "fc00::", "fe80::1", "fec0::1", "ff02::1");
    const char *const *ordinary =
        NAMES("9.255.255.255", "11.0.0.0", "100.128.0.0", "172.15.255.255", "172.32.0.0",
              "::ffff:203.0.113.1", "64:ff9b::203.0.113.1", "2001:db8::1");

    for (; *special; special++)
        if (is_public(*special))
            fail_msg("%s is public", *special);
    for (; *ordinary; ordinary++)
        if (!is_public(*ordinary))
            fail_msg("%s is not public", *ordinary);
}

static void a_spec_gets_one_spelling_and_its_defaults(void **state)
{
    json_auto_t *spec =
        parse("{'url': 'Localhost:3000/A?b', 'ttl_s': 5, 'network': {'allow': ['A.com', 'a.com.']},"
              "'secrets': [{'name': 'pw', 'value': 'plum-51', 'host': 'A.com', 'path': '/',"
              "'field': 'p'}],"
              "'approve': [{'host': 'https://A.com/', 'method': 'put'}, {'action': 'exec'}]}");
    json_auto_t *expected =
        parse("{'url': 'http://localhost:3000/A?b', 'ttl_s': 5,"
              "'network': {'allow': ['a.com'], 'deny': [], 'inspect': false},"
              "'secrets': [{'name': 'pw', 'value': 'plum-51', 'host': 'a.com', 'path': '/',"
              "'field': 'p', 'method': 'POST'}],"
              "'approve': [{'host': 'a.com', 'method': 'PUT', 'timeout_s': 600},"
              "{'action': 'exec', 'timeout_s': 600}]}");
    json_auto_t *bare = parse("{'url': 'bücher.example'}");
    struct failure failure;

    for (int round = 0; round < 2; round++) {
        assert_int_equal(policy_normalize(spec, DAEMON_PORT, &failure), 0);
        assert_true(json_equal(spec, expected));
    }
    assert_int_equal(policy_normalize(bare, DAEMON_PORT, &failure), 0);
    assert_string_equal(get_text(bare, "url"), "https://xn--bcher-kva.example");
}

#define SECRET(rest) "{'secrets': [{'name': 'a', 'host': 'a.com', " rest "}]}"

static void a_fault_is_named_with_its_place_and_no_secret(void **state)
{
    static const char *const cases[][2] = {
        { "{'url': 'file:///etc/passwd'}", "url: must be an http" },
        { "{'url': 'javascript:alert(1)'}", "url: must be an http" },
        { "{'url': 'https://ada:plum@a.com/'}", "url: a URL's user name" },
        { "{'url': '127.1:7420'}", "url: port 7420" },
        { "{'network': []}", "network must be" },
        { "{'network': {'alow': []}}", "did you mean \"allow\"" },
        { "{'network': {'allow': 'a.com'}}", "network.allow: must be a list" },
        { "{'network': {'allow': ['a.com', '*']}}", "network.allow[1]: \"*\": write \"public\"" },
        { "{'network': {'allow': ['ftp://ada:plum@a.com']}}", "network.allow[0]" },
        { "{'network': {'allow': ['127.0.0.9:7420']}}", "Mayfly's own" },
        { "{'network': {'allow': ['localhost:*']}}", "name each port" },
        { "{'secrets': ['plum']}", "secrets[0] must be" },
        { SECRET("'value': 'plum-51'"), "secrets[0].field" },
        { SECRET("'value': 'plum-51', 'field': 'p', 'path': 'login'"), "secrets[0].path" },
        { SECRET("'value': 'plum-51', 'field': 'p'"), "any form" },
        { SECRET("'value': 'plum-51', 'field': 'p', 'path': '/*'"), "any form" },
        { SECRET("'value': 'plum-51', 'field': 'p', 'path': '*/login'"), "any form" },
        { SECRET("'value': '123456789', 'header': 'X'"), "echo guesses" },
        { SECRET("'value': '12-34-56-78', 'header': 'X'"), "echo guesses" },
        { SECRET("'value': 'plumes', 'header': 'X'"), "echo guesses" },
        { SECRET("'value': 'plum5', 'header': 'X'"), "echo guesses" },
        { SECRET("'value': ['plum'], 'header': 'X'"), "secrets[0].value" },
        { SECRET("'value': 'plum-51\\n', 'header': 'X'"), "newline" },
        { SECRET("'value': 'plum!', 'header': 'X', 'totp': true"), "base32" },
        { SECRET("'value': 'plum-51', 'header': 'Host'"), "secrets[0].header" },
        { SECRET("'value': 'plum-51', 'header': 'X', 'placeholder': 'a-plum-51'"), "placeholder" },
        { SECRET("'value': 'plum-51', 'header': 'X', 'require': {'a': 1}"), "require" },
        { SECRET("'value': 'plum-51', 'header': 'X', 'host': 'public'"), "name the site" },
        { "{'approve': [{}]}", "approve[0].host" },
        { "{'approve': [null]}", "approve[0].host" },
        { "{'approve': [{'writes': false}]}", "approve[0].host" },
        { "{'approve': [{'action': 'exec', 'host': 'a.com'}]}", "entry of its own" },
        { "{'approve': [{'host': 'a.com', 'method': 'PSOT'}]}", "did you mean \"POST\"" },
        { "{'approve': [{'host': 'a.com', 'path': '/pay?x=1'}]}", "approve[0].path" },
        { "{'approve': [{'writes': true, 'timeout_s': 0}]}", "approve[0].timeout_s" },
    };
    struct failure failure;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *spec = parse(cases[i][0]);

        if (policy_normalize(spec, DAEMON_PORT, &failure) == 0)
            fail_msg("%s was accepted", cases[i][0]);
        if (failure.status != 400 || !strstr(failure.message, cases[i][1]) ||
            strstr(failure.message, "plum"))
            fail_msg("%s gave: %s", cases[i][0], failure.message);
    }
}

static void a_ceiling_covers_only_what_it_opens(void **state)
{
    static const struct {
        const char *ceiling, *wanted;
        bool within;
    } cases[] = {
        { "public", "a.com:443", true },
        { "public", "*.a.com", true },
        { "public", "public", true },
        { "public", "203.0.113.77", true },
        { "public", "a.com:22", false },
        { "public", "public:*", false },
        { "public:*", "localhost:3000", false },
        { "public:*", "127.0.0.9:3000", false },
        { "public", "10.0.0.1", false },
        { "public", "8.0.0.0/5", false },
        { "*.a.com", "*.a.com", true },
        { "*.a.com", "*.b.a.com:80", true },
        { "*.a.com", "a.com", false },
        { "*.a.com", "evila.com", false },
        { "*.a.com", "public", false },
        { "a.com", "*.a.com", false },
        { "a.com:443", "a.com", false },
        { "localhost:3000", "localhost:3000", true },
        { "localhost:3000", "localhost:3001", false },
        { "192.168.0.0/16", "192.168.213.0/24", true },
        { "192.168.0.0/24", "192.168.0.0/16", false },
        { "0.0.0.0/0", "10.0.0.1", false },
        { "0.0.0.0/0", "10.0.0.0/8", false },
        { "0.0.0.0/0", "8.0.0.0/5", true },
        { "127.0.0.0/8:*", "127.0.0.9:3000", false },
    };
    json_auto_t *spec = parse("{'url': 'https://a.com/', 'network': {'allow': []}}");
    json_auto_t *only_a = parse("['a.com:443']");
    struct failure failure;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *ceiling = json_pack("[s]", cases[i].ceiling);
        json_auto_t *network = json_pack("{s:[s]}", "allow", cases[i].wanted);

        if ((policy_within(network, ceiling, &failure) == 0) != cases[i].within)
            fail_msg("%s under %s", cases[i].wanted, cases[i].ceiling);
    }
    assert_int_equal(policy_within(spec, only_a, &failure), 0);
    assert_true(policy_within(spec, NULL, &failure) < 0);
    assert_string_equal(failure.code, "beyond_ceiling");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_are_read_as_people_type_them),
        cmocka_unit_test(what_is_no_rule_is_refused),
        cmocka_unit_test(public_leaves_out_every_special_range),
        cmocka_unit_test(a_spec_gets_one_spelling_and_its_defaults),
        cmocka_unit_test(a_fault_is_named_with_its_place_and_no_secret),
        cmocka_unit_test(a_ceiling_covers_only_what_it_opens),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
