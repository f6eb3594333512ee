#include "clients/cli/shell/listen.h"

#include <glib-unix.h>

GSocket *listen_on_loopback(const struct invocation *invocation, int *port, struct failure *failure)
{
    g_autoptr(GError) error = NULL;
    guint64 wanted;

    if (!g_ascii_string_to_unsigned(option_text(invocation, "port") ?: "0", 10, 0, G_MAXUINT16,
                                    &wanted, NULL)) {
        failure_set(failure, 400, "usage", "--port must be a number from 0 to 65535");
        return NULL;
    }

    g_autoptr(GSocketAddress) address =
        g_inet_socket_address_new_from_string("127.0.0.1", (guint)wanted);
    g_autoptr(GSocket) socket = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, &error);
    if (!socket || !g_socket_bind(socket, address, TRUE, &error) ||
        !g_socket_listen(socket, &error)) {
        failure_set(failure, 500, "cannot_listen", "%s; try another --port", error->message);
        return NULL;
    }

    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(socket, NULL);
    *port = g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound));
    return g_steal_pointer(&socket);
}

static gboolean on_signal(void *done)
{
    *(bool *)done = true;
    return G_SOURCE_CONTINUE;
}

void listen_until(bool *done)
{
    guint watches[] = { g_unix_signal_add(SIGINT, on_signal, done),
                        g_unix_signal_add(SIGTERM, on_signal, done),
                        g_unix_signal_add(SIGHUP, on_signal, done) };

    while (!*done)
        g_main_context_iteration(NULL, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(watches); i++)
        g_source_remove(watches[i]);
}
