/* mayfly-notify: posts one JSON body to a webhook, again and again until it is taken. */
#include <libsoup/soup.h>
#include <signal.h>
#include <string.h>

#include "common/channel.h"
#include "common/confine.h"
#include "common/fields.h"

enum {
    ATTEMPTS = 8,
    FIRST_PAUSE_MS = 500,
    ATTEMPT_TIMEOUT_S = 10
};

static gboolean check_with_extra_authorities(SoupMessage *message, GTlsCertificate *certificate,
                                             GTlsCertificateFlags errors, void *pem)
{
    GUri *uri = soup_message_get_uri(message);
    g_autoptr(GSocketConnectable) name = g_network_address_new(g_uri_get_host(uri), 0);

    for (const char *at = pem; at && (at = strstr(at, "-----BEGIN CERTIFICATE")); at++) {
        g_autoptr(GTlsCertificate) authority = g_tls_certificate_new_from_pem(at, -1, NULL);

        if (authority && g_tls_certificate_verify(certificate, name, authority) == 0)
            return TRUE;
    }
    return FALSE;
}

static SoupSession *make_client(const json_t *host)
{
    g_autofree char *direct =
        g_strconcat("localhost,127.0.0.0/8,::1,", get_text(host, "no_proxy"), NULL);
    g_auto(GStrv) direct_hosts = g_strsplit_set(direct, ", ", -1);
    g_autoptr(GProxyResolver) proxy =
        g_simple_proxy_resolver_new(get_text(host, "proxy"), direct_hosts);

    return soup_session_new_with_options("proxy-resolver", proxy, "timeout", ATTEMPT_TIMEOUT_S,
                                         "user-agent", "Mayfly/" MAYFLY_VERSION, NULL);
}

/* 0 once it is taken; -EAGAIN if another attempt may do better. */
static int attempt(SoupSession *client, const json_t *order, struct failure *failure)
{
    const json_t *webhook = json_object_get(order, "webhook");
    const char *secret = get_text(webhook, "secret");
    g_autofree char *text = json_dumps(json_object_get(order, "payload"), JSON_COMPACT);
    g_autoptr(GBytes) body = g_bytes_new(text, strlen(text));
    g_autoptr(SoupMessage) message = soup_message_new("POST", get_text(webhook, "url"));
    g_autoptr(GError) error = NULL;

    if (!message)
        return refuse(failure, 502, "webhook_failed", "the webhook's URL is not valid");

    SoupMessageHeaders *headers = soup_message_get_request_headers(message);
    soup_message_add_flags(message, SOUP_MESSAGE_NO_REDIRECT);
    soup_message_set_request_body_from_bytes(message, "application/json", body);
    soup_message_headers_append(headers, "Idempotency-Key", get_text(order, "id"));
    g_signal_connect(message, "accept-certificate", G_CALLBACK(check_with_extra_authorities),
                     (void *)get_text(json_object_get(order, "host"), "ca"));
    if (secret) {
        g_autofree char *digest = g_compute_hmac_for_string(
            G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret), text, -1);
        g_autofree char *signature = g_strconcat("sha256=", digest, NULL);

        soup_message_headers_append(headers, "Mayfly-Signature", signature);
    }

    g_autoptr(GInputStream) reply = soup_session_send(client, message, NULL, &error);
    unsigned status = soup_message_get_status(message);
    if (reply && SOUP_STATUS_IS_SUCCESSFUL(status))
        return 0;
    if (reply)
        failure_set(failure, 502, "webhook_failed", "the webhook answered %u", status);
    else
        failure_set(failure, 502, "webhook_failed", "%s", error->message);
    return !reply || status >= 500 || status == 408 || status == 429 ? -EAGAIN : -EINVAL;
}

static int deliver(const json_t *order, struct failure *failure)
{
    const struct confinement confinement = {
        NAMES("/usr", "/lib", "/etc/ssl", "/etc/gnutls", "/etc/hosts", "/etc/resolv.conf",
              "/etc/nsswitch.conf", "/etc/host.conf", "/etc/gai.conf", "/etc/ld.so.cache"),
        NAMES("socket", "connect", "bind", "sendmmsg", "ioctl", "prctl", "readlink", "readlinkat",
              "sched_getattr", "sched_setattr", "getrusage"),
    };
    int r = confine(&confinement, failure);

    if (r < 0)
        return r;

    g_autoptr(SoupSession) client = make_client(json_object_get(order, "host"));
    for (int i = 1; (r = attempt(client, order, failure)) == -EAGAIN && i < ATTEMPTS; i++)
        g_usleep((gulong)FIRST_PAUSE_MS * 1000
                 << (i - 1)); /* a server in trouble sends no signal */
    return r;
}

static void on_start(struct call *call, struct message *request, void *loop)
{
    struct failure failure;

    if (deliver(request->body, &failure) < 0)
        call_fail(call, &failure);
    else
        call_reply(call, MESSAGE(NULL));
}

int main(void)
{
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    struct channel *keeper = channel_new(CHANNEL_FD, (channel_event *)g_main_loop_quit, loop);

    (void)signal(SIGPIPE, SIG_IGN);
    g_setenv("GIO_USE_VFS", "local", TRUE);
    channel_serve_op(keeper, "start", on_start, NULL);
    g_main_loop_run(loop);
    channel_free(keeper);
    return 0;
}
