#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/socket.h>

#include "common/io.h"
#include "sessiond/egress/net/tls.h"

enum {
    ANSWER_SIZE = 32 << 10,
    PATIENCE_MS = 60000,
};

struct scene {
    struct tls *authority;
    struct host host;
    struct transport ours;
    GAsyncQueue *writes;
    bool relayed;
};

static long note_write(BIO *bio, int operation, const char *data, size_t size, int argi, long argl,
                       int result, size_t *done)
{
    if (operation == (BIO_CB_WRITE | BIO_CB_RETURN))
        g_async_queue_push((GAsyncQueue *)BIO_get_callback_arg(bio), bio);
    return result;
}

static void relay_an_ended_site(struct transport *client)
{
    struct transport site;
    int near, far;

    g_assert_cmpint(io_socket_pair(&near, &far), ==, 0);
    transport_open(&site, near, -1);
    shutdown(far, SHUT_WR);
    transport_relay(client, &site, NULL, NULL);
    transport_close(&site);
    close_fd(&far);
}

static void *answer_and_end(void *user)
{
    static const char answer[ANSWER_SIZE];
    struct scene *scene = user;

    g_assert_cmpint(tls_accept(scene->authority, &scene->ours, &scene->host, NULL), ==, 0);
    g_assert_cmpint(transport_write(&scene->ours, answer, sizeof(answer)), ==, 0);
    /* The unread answer now overfills the socket. */
    setsockopt(scene->ours.fd, SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int));
    BIO_set_callback_arg(SSL_get_wbio(scene->ours.tls), (char *)scene->writes);
    BIO_set_callback_ex(SSL_get_wbio(scene->ours.tls), note_write);
    if (scene->relayed)
        relay_an_ended_site(&scene->ours);
    else
        transport_finish(&scene->ours);
    return NULL;
}

static void read_late(bool relayed)
{
    struct scene scene = { .writes = g_async_queue_new(), .relayed = relayed };
    struct failure failure = { 0 };
    struct transport reader;
    struct tls *trusting;
    int ours, theirs, r;

    assert_true(host_parse_name("shop.test", &scene.host));
    assert_int_equal(tls_new(NULL, &scene.authority, &failure), 0);
    assert_int_equal(tls_new(tls_trusted_pem(scene.authority), &trusting, &failure), 0);
    assert_int_equal(io_socket_pair(&ours, &theirs), 0);
    transport_open(&scene.ours, ours, -1);
    transport_open(&reader, theirs, -1);

    GThread *thread = g_thread_new("answer", answer_and_end, &scene);
    assert_int_equal(trust_connect(tls_trust(trusting), &reader, &scene.host, NULL, NULL, &failure),
                     0);
    SSL_clear_options(reader.tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
    g_async_queue_pop(scene.writes);
    do
        r = transport_fill(&reader, PATIENCE_MS);
    while (r > 0);

    guint size = reader.in->len;
    shutdown(reader.fd, SHUT_WR);
    g_thread_join(thread);
    transport_close(&reader);
    transport_close(&scene.ours);
    tls_free(scene.authority);
    tls_free(trusting);
    g_async_queue_unref(scene.writes);
    assert_int_equal(size, ANSWER_SIZE);
    assert_int_equal(r, 0);
}

static void a_slow_reader_of_an_answer_gets_the_closing_alert(void **state)
{
    read_late(false);
}

static void a_slow_reader_of_a_relay_gets_the_closing_alert(void **state)
{
    read_late(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_reader_of_an_answer_gets_the_closing_alert),
        cmocka_unit_test(a_slow_reader_of_a_relay_gets_the_closing_alert),
    };

    (void)signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
