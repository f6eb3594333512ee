#include "tests/unit/unit.h"

#include "common/fields.h"
#include "sessiond/egress/http/path.h"

enum outcome {
    MISSES,
    MAY_MATCH,
    MATCHES_EXACTLY,
};

static void a_hold_matches_any_spelling_and_a_secret_only_its_own(void **state)
{
    static const struct {
        const char *pattern, *path;
        enum outcome outcome;
    } cases[] = {
        { "/pay", "/pay", MATCHES_EXACTLY },
        { "/", "/", MATCHES_EXACTLY },
        { "*", "/a/b", MATCHES_EXACTLY },
        { "/pay*", "/payments/1", MATCHES_EXACTLY },
        { "/a/*/pay", "/a/group%2Fname/pay", MATCHES_EXACTLY },
        { "/käse", "/k%C3%A4se", MATCHES_EXACTLY },
        { "/käse", "/KA%CC%88SE", MAY_MATCH },
        { "/pay", "/%EF%BD%90ay", MAY_MATCH },
        { "/Pay/", "/pay", MAY_MATCH },
        { "/pay/*", "/pay/", MATCHES_EXACTLY },
        { "/pay/*", "//pay", MAY_MATCH },
        { "/a/pay", "/a;x=1//./b/../PAY;y", MAY_MATCH },
        { "/a/pay", "/a%2fpay", MAY_MATCH },
        { "/pay*", "/pay/../other", MAY_MATCH },
        { "/pay*", "/x/../pay/1", MAY_MATCH },
        { "/pay", "/../../pay", MAY_MATCH },
        { "/", "/a/..", MAY_MATCH },
        { "/pay", "/%C1%B0ay", MAY_MATCH },
        { "/a/pay", "/a;x%2fy/pay", MAY_MATCH },
        { "/pay", "/%u0070ay", MAY_MATCH },
        { "/pay", "/pay%00.png", MAY_MATCH },
        { "/pay", "/%C1%A2", MISSES },
        { "/pay", "/a%2Fb;v=1", MISSES },
        { "/", "/a", MISSES },
        { "/pay", "/pay/1", MISSES },
        { "/pay*", "/a/pay", MISSES },
        { "/pay/*", "/payment", MISSES },
    };

    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        const char *pattern = cases[i].pattern;
        const char *path = cases[i].path;

        if (path_may_match(pattern, path) != (cases[i].outcome >= MAY_MATCH) ||
            path_matches_exactly(pattern, path) != (cases[i].outcome == MATCHES_EXACTLY))
            fail_msg("%s against %s", path, pattern);
    }
}

static void only_paths_that_servers_disagree_on_are_ambiguous(void **state)
{
    const char *const *ambiguous =
        NAMES("pay", "/a%00", "/a%0d%0a", "/a/..%2fb", "/a/%252e%252e/b", "/a/..;/b", "/a//../b",
              "/a/%2e%2e/../b", "/a;x%2fb", "/%c0%afb", "/%u002fb", "/a#b");
    const char *const *plain =
        NAMES("/", "/a/../b", "/100%25", "/50%", "/caf%E9", "/a%20b.txt", "/a..b/.well-known/...",
              "/a;jsessionid=1", "/@fs//a", "/img/https%3A%2F%2Fa.com%2Fb%2520c.png");

    for (; *ambiguous; ambiguous++)
        if (!path_is_ambiguous(*ambiguous))
            fail_msg("%s passed", *ambiguous);
    for (; *plain; plain++)
        if (path_is_ambiguous(*plain))
            fail_msg("%s was refused", *plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hold_matches_any_spelling_and_a_secret_only_its_own),
        cmocka_unit_test(only_paths_that_servers_disagree_on_are_ambiguous),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
