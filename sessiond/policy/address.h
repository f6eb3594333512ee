/* IP addresses, and how far from the public internet each one is. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    ADDRESS_BITS = 128,
    ADDRESS_V4_OFFSET = 96, /* an IPv4 prefix length, as a count of our bits, starts here */
};

/* IPv4 is kept in its IPv4-mapped form, so both spellings are one address. */
struct address {
    uint8_t bytes[ADDRESS_BITS / 8];
};

/* Reads IPv6 without brackets, or IPv4 in any spelling that a browser takes, such as 0x7f.1. */
bool address_parse(const char *text, struct address *out);
void address_format(const struct address *address, char out[static INET6_ADDRSTRLEN]);
bool address_from_socket(const struct sockaddr *socket_address, struct address *out);
socklen_t address_to_socket(const struct address *address, int port, struct sockaddr_storage *out);

bool address_is_v4(const struct address *address);
bool address_within(const struct address *address, const struct address *network, int bits);
/* Clears all but the first `bits`. */
void address_mask(struct address *address, int bits);

/* 0 for a public address. Otherwise the shortest prefix with which a rule counts as naming it:
 * that of its private range, or all bits for loopback and link-local addresses. */
int address_naming_bits(const struct address *address);
bool address_is_link_local(const struct address *address);

/* Whether a connection to it would end on this machine. True if that cannot be told. */
bool address_is_own(const struct address *address);
