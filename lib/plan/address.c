#include "plan/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

enum {
    V4_OFFSET = 96
};

// clang-format off
#define V4(a, b, c, d, bits) {IP4(a##U << 24 | (b) << 16 | (c) << 8 | (d)), V4_OFFSET + (bits)}
#define V6(high, low, bits) {IP6(high##ULL, low##ULL), bits}
// clang-format on

const struct ip_range ip_ranges[] = {
    {V4(0, 0, 0, 0, 8), IP_FORBIDDEN},
    {V4(127, 0, 0, 0, 8), IP_FORBIDDEN},
    {V4(169, 254, 0, 0, 16), IP_FORBIDDEN},
    /* The metadata services that are not link-local. */
    {V4(168, 63, 129, 16, 32), IP_FORBIDDEN},
    {V4(100, 100, 100, 200, 32), IP_FORBIDDEN},
    {V4(192, 0, 0, 192, 32), IP_FORBIDDEN},
    {V4(224, 0, 0, 0, 4), IP_FORBIDDEN},
    {V4(255, 255, 255, 255, 32), IP_FORBIDDEN},
    {V4(10, 0, 0, 0, 8), IP_PRIVATE},
    {V4(172, 16, 0, 0, 12), IP_PRIVATE},
    {V4(192, 168, 0, 0, 16), IP_PRIVATE},
    {V4(100, 64, 0, 0, 10), IP_PRIVATE},
    {V4(240, 0, 0, 0, 4), IP_PRIVATE},
    {V4(0, 0, 0, 0, 0), IP_PUBLIC},
    /* ::, ::1, and the ways of embedding an IPv4 address that ip_meaning does not undo. */
    {V6(0, 0, 8), IP_FORBIDDEN},
    /* Teredo and 6to4: a relay would take the packet to an IPv4 address that nobody checked. */
    {V6(0x2001000000000000, 0, 32), IP_FORBIDDEN},
    {V6(0x2002000000000000, 0, 16), IP_FORBIDDEN},
    /* Metadata services again. */
    {V6(0xfd000ec200000000, 0, 64), IP_FORBIDDEN},
    {V6(0xfd2000ce00000000, 0x254, 128), IP_FORBIDDEN},
    {V6(0xfe80000000000000, 0, 10), IP_FORBIDDEN},
    {V6(0xff00000000000000, 0, 8), IP_FORBIDDEN},
    {V6(0xfc00000000000000, 0, 7), IP_PRIVATE},
    {V6(0xfec0000000000000, 0, 10), IP_PRIVATE},
};
const size_t ip_range_count = COUNT_OF(ip_ranges);

bool ip_is_v4(ip_address address)
{
    return address >> 32 == 0xffff;
}

ip_address ip_meaning(ip_address address)
{
    return address >> 32 == IP6(0x0064ff9b00000000ULL, 0) >> 32 ? IP4(address) : address;
}

enum ip_class ip_classify(ip_address address)
{
    address = ip_meaning(address);
    for (size_t i = 0; i < ip_range_count; i++) {
        if (ip_prefix_has(ip_ranges[i].prefix, address))
            return ip_ranges[i].class;
    }
    return IP_PUBLIC;
}

ip_address ip_prefix_last(struct ip_prefix prefix)
{
    return prefix.bits >= 128 ? prefix.first : prefix.first | ~(ip_address)0 >> prefix.bits;
}

bool ip_prefix_has(struct ip_prefix prefix, ip_address address)
{
    return prefix.first <= address && address <= ip_prefix_last(prefix) &&
           ip_is_v4(prefix.first) == ip_is_v4(address);
}

ip_address ip_from_bytes(const void *bytes, size_t size)
{
    ip_address address = 0;
    for (size_t i = 0; i < size; i++)
        address = address << 8 | ((const uint8_t *)bytes)[i];
    return size == sizeof(struct in_addr) ? IP4(address) : address;
}

void ip_to_bytes(ip_address address, void *bytes, size_t size)
{
    for (; size > 0; size--, address >>= 8)
        ((uint8_t *)bytes)[size - 1] = (uint8_t)address;
}

bool ip_parse(const char *text, ip_address *address)
{
    struct in6_addr bytes;
    bool v6 = strchr(text, ':') != NULL;
    if (inet_pton(v6 ? AF_INET6 : AF_INET, text, &bytes) != 1)
        return false;
    *address = ip_from_bytes(&bytes, v6 ? sizeof(bytes) : sizeof(struct in_addr));
    return true;
}

bool ip_prefix_parse(const char *text, struct ip_prefix *prefix)
{
    size_t length = strcspn(text, "/");
    AUTO_FREE char *address = str_copy_n(text, length);
    unsigned offset = strchr(address, ':') ? 0 : V4_OFFSET;
    uint64_t bits = 128 - offset;
    struct error ignored;
    if (!ip_parse(address, &prefix->first) ||
        (text[length] && parse_number(text + length + 1, 0, bits, &bits, &ignored) < 0))
        return false;
    prefix->bits = offset + (unsigned)bits;
    return true;
}

struct ip_text ip_format(ip_address address)
{
    struct ip_text result;
    struct in6_addr bytes;
    bool v4 = ip_is_v4(address);
    ip_to_bytes(address, &bytes, v4 ? sizeof(struct in_addr) : sizeof(bytes));
    inet_ntop(v4 ? AF_INET : AF_INET6, &bytes, result.text, sizeof(result.text));
    return result;
}

struct ip_text ip_prefix_format(struct ip_prefix prefix)
{
    struct ip_text result = ip_format(prefix.first);
    size_t used = strlen(result.text);
    snprintf(result.text + used, sizeof(result.text) - used, "/%u",
             prefix.bits - (ip_is_v4(prefix.first) ? V4_OFFSET : 0));
    return result;
}
