/* Requests from the guest. A site gets one well-formed request on each connection, no denied one,
 * and a secret only where it is bound. */
#include "tests/fuzz/support/proxy.h"

static void check_secret(const struct transcript *site, const struct head *head)
{
    g_autofree char *path = g_strndup(head->line->str, strcspn(head->line->str, "?"));

    g_assert_cmpstr(site->host, ==, "shop.example");
    if (g_str_has_suffix(head_get(head, "X-Key") ?: "", PROXY_SECRET))
        g_assert(g_str_has_prefix(path, "/api/") && !strstr(path, "/../"));
    else
        g_assert(g_str_equal(head->method, "POST") && g_str_equal(path, "/login"));
}

static void check_site(const struct transcript *site, bool guest_knows_secret)
{
    __attribute__((cleanup(transport_close))) struct transport transport =
        proxy_replay(site->bytes);
    AUTO_READER struct reader reader;
    const struct head *head = &reader.head;
    int r;

    g_assert(g_str_equal(site->host, "shop.example") || g_str_equal(site->host, "open.example"));
    reader_init(&reader, &transport, READ_REQUEST);
    /* Nothing, or TLS that passes unread. */
    if (site->bytes->len == 0 || (*site->bytes->str == 0x16 && *site->host == 'o'))
        return;
    g_assert_cmpint(reader_head(&reader, 0), ==, 0);
    g_assert(g_ascii_strncasecmp(head_get(head, "Host"), site->host, strlen(site->host)) == 0);
    while ((r = reader_body(&reader)) > 0)
        continue;
    /* A body that the guest broke off is passed on as far as it came. */
    g_assert(r == -ECONNRESET || (r == 0 && transport.in->len == 0));
    g_assert(!(*site->host == 's' && g_str_equal(head->method, "POST") &&
               g_ascii_strcasecmp(head->line->str, "/pay") == 0));
    if (!guest_knows_secret && bytes_hold(site->bytes->str, site->bytes->len, PROXY_SECRET_START))
        check_secret(site, head);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const uint8_t reply[] = "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n";
    struct input input = { bytes, size };
    size_t piece = input_byte(&input) ?: SIZE_MAX;
    g_autoptr(GArray) sent = proxy_run(input, (struct input){ reply, sizeof(reply) - 1 }, piece);

    for (guint i = 1; i < sent->len; i++)
        check_site(&g_array_index(sent, struct transcript, i),
                   bytes_hold(bytes, size, PROXY_SECRET_START));
    return 0;
}
