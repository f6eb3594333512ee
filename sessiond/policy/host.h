/* The one parser of host names and ports. Everything after it works on what it made. */
#pragma once

#include <stddef.h>

#include "sessiond/policy/address.h"

enum {
    HOST_MAX_NAME = 253,
    HOST_MAX_TEXT = HOST_MAX_NAME + 16, /* with brackets and a port */
};

enum host_kind {
    HOST_NAME,
    HOST_ADDRESS,
    HOST_LOCALHOST, /* localhost, *.localhost, 127.0.0.1, ::1, 0.0.0.0 and :: */
};

struct host {
    enum host_kind kind;
    char name[HOST_MAX_NAME + 1]; /* lower-case ASCII with no last dot, or the address as text */
    struct address address;       /* for HOST_ADDRESS */
    int port;
};

/* Reads a name or an address, with no port. An international name becomes its ASCII form. */
bool host_parse_name(const char *text, struct host *out);

/* Reads `size` bytes of "name", "name:port" or "[address]:port". */
bool host_parse(const char *text, size_t size, int default_port, struct host *out);

/* Reads an http or https URL. `*rest` is what follows the host, within `url`. */
bool host_parse_url(const char *url, struct host *out, bool *tls, const char **rest);

/* 1 to 65535, or -1. */
int host_parse_port(const char *text);

/* Whether both name the same server, ports aside. */
bool host_same(const struct host *one, const struct host *other);

/* "name:port", with the port left out if it is `default_port`. Returns `out`. */
const char *host_format(const struct host *host, int default_port, char out[static HOST_MAX_TEXT]);
