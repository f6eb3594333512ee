#include "sessiond/policy/address.h"

#include <arpa/inet.h>
#include <glib.h>
#include <ifaddrs.h>
#include <string.h>

#define V4(a, b, c, d) { { [10] = 0xff, 0xff, a, b, c, d } }, ADDRESS_V4_OFFSET +
#define V6(...) { { __VA_ARGS__ } },

enum kind {
    PRIVATE,
    LINK_LOCAL, /* where clouds keep their metadata services */
    THIS_HOST,
};

static const struct range {
    struct address network;
    int bits;
    enum kind kind;
} ranges[] = {
    { V4(0, 0, 0, 0) 8, THIS_HOST },
    { V4(127, 0, 0, 0) 8, THIS_HOST },
    { V4(169, 254, 0, 0) 16, LINK_LOCAL },
    { V4(168, 63, 129, 16) 32, LINK_LOCAL },   /* Azure's, though it looks public */
    { V4(100, 100, 100, 200) 32, LINK_LOCAL }, /* Alibaba's */
    { V4(10, 0, 0, 0) 8, PRIVATE },
    { V4(100, 64, 0, 0) 10, PRIVATE },
    { V4(172, 16, 0, 0) 12, PRIVATE },
    { V4(192, 0, 0, 0) 24, PRIVATE },
    { V4(192, 168, 0, 0) 16, PRIVATE },
    { V4(198, 18, 0, 0) 15, PRIVATE },
    { V4(224, 0, 0, 0) 3, PRIVATE }, /* multicast, reserved and broadcast */
    { V6(0) 127, THIS_HOST },
    { V6(0xfe, 0x80) 10, LINK_LOCAL },
    { V6(0xfd, 0x00, 0x0e, 0xc2) 32, LINK_LOCAL }, /* Amazon's */
    { V6(0xfc) 7, PRIVATE },
    { V6(0x20, 0x01) 32, PRIVATE }, /* Teredo and 6to4 hide an IPv4 address */
    { V6(0x20, 0x02) 16, PRIVATE },
};

static const struct address any_v4 = { { [10] = 0xff, 0xff } };

static struct address from_v4(const void *four_bytes)
{
    struct address address = any_v4;

    memcpy(address.bytes + 12, four_bytes, 4);
    return address;
}

bool address_parse(const char *text, struct address *out)
{
    struct in_addr v4;

    if (strchr(text, ':'))
        return inet_pton(AF_INET6, text, out->bytes) == 1;
    /* inet_aton stops at a space, and calls what came before it an address. */
    if (text[strspn(text, "0123456789abcdefABCDEFxX.")] || !inet_aton(text, &v4))
        return false;
    *out = from_v4(&v4);
    return true;
}

void address_format(const struct address *address, char out[static INET6_ADDRSTRLEN])
{
    if (address_is_v4(address))
        inet_ntop(AF_INET, address->bytes + 12, out, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address->bytes, out, INET6_ADDRSTRLEN);
}

bool address_from_socket(const struct sockaddr *socket_address, struct address *out)
{
    if (socket_address && socket_address->sa_family == AF_INET)
        *out = from_v4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (socket_address && socket_address->sa_family == AF_INET6)
        memcpy(out->bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, 16);
    else
        return false;
    return true;
}

socklen_t address_to_socket(const struct address *address, int port, struct sockaddr_storage *out)
{
    struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons((uint16_t)port) };
    struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = v4.sin_port };

    if (address_is_v4(address)) {
        memcpy(&v4.sin_addr, address->bytes + 12, 4);
        memcpy(out, &v4, sizeof(v4));
        return sizeof(v4);
    }
    memcpy(&v6.sin6_addr, address->bytes, 16);
    memcpy(out, &v6, sizeof(v6));
    return sizeof(v6);
}

void address_mask(struct address *address, int bits)
{
    for (int i = 0; i < ADDRESS_BITS / 8; i++)
        address->bytes[i] &= (uint8_t)(0xff00 >> CLAMP(bits - i * 8, 0, 8));
}

bool address_within(const struct address *address, const struct address *network, int bits)
{
    struct address one = *address;
    struct address other = *network;

    address_mask(&one, bits);
    address_mask(&other, bits);
    return memcmp(&one, &other, sizeof(one)) == 0;
}

bool address_is_v4(const struct address *address)
{
    return address_within(address, &any_v4, ADDRESS_V4_OFFSET);
}

static const struct range *range_of(const struct address *address)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        if (address_within(address, &ranges[i].network, ranges[i].bits))
            return &ranges[i];
    return NULL;
}

int address_naming_bits(const struct address *address)
{
    static const struct address global_v6 = { { 0x20 } };
    static const struct address nat64 = { { 0x00, 0x64, 0xff, 0x9b } };
    const struct range *range = range_of(address);

    if (range)
        return range->kind == PRIVATE ? range->bits : ADDRESS_BITS;
    /* On a network with no IPv4, every IPv4 site has such an address. */
    if (address_within(address, &nat64, ADDRESS_V4_OFFSET)) {
        struct address inner = from_v4(address->bytes + 12);

        return range_of(&inner) ? ADDRESS_BITS : 0;
    }
    return address_is_v4(address) || address_within(address, &global_v6, 3) ? 0 : ADDRESS_BITS;
}

bool address_is_link_local(const struct address *address)
{
    const struct range *range = range_of(address);

    return range && range->kind == LINK_LOCAL;
}

bool address_is_own(const struct address *address)
{
    const struct range *range = range_of(address);
    struct ifaddrs *interfaces;
    struct address own;
    bool found = false;

    if ((range && range->kind == THIS_HOST) || getifaddrs(&interfaces) < 0)
        return true;
    for (const struct ifaddrs *each = interfaces; each && !found; each = each->ifa_next)
        found = address_from_socket(each->ifa_addr, &own) &&
                address_within(address, &own, ADDRESS_BITS);
    freeifaddrs(interfaces);
    return found;
}
