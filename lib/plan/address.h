/* IP addresses as numbers, and which of them a rule can reach. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An IPv6 address in host byte order. An IPv4 address is held in its mapped form. */
__extension__ typedef unsigned __int128 ip_address;

#define IP6(high, low) ((ip_address)(high) << 64 | (low))
#define IP4(number) IP6(0, 0xffff00000000ULL | (uint32_t)(number))

/* `bits` counts all 128, so an IPv4 /24 has 120. */
struct ip_prefix {
    ip_address first;
    unsigned bits;
};

enum ip_class {
    IP_PUBLIC,
    /* Reachable through allow-private. */
    IP_PRIVATE,
    IP_FORBIDDEN,
};

struct ip_range {
    struct ip_prefix prefix;
    enum ip_class class;
};

/* The ranges that decide an address's class. The first that holds it wins. */
extern const struct ip_range ip_ranges[];
extern const size_t ip_range_count;

bool ip_is_v4(ip_address address);
/* The IPv4 address behind a NAT64 one; any other address as it is. */
ip_address ip_meaning(ip_address address);
enum ip_class ip_classify(ip_address address);

ip_address ip_prefix_last(struct ip_prefix prefix);
/* An IPv6 prefix holds no IPv4 address. */
bool ip_prefix_has(struct ip_prefix prefix, ip_address address);

/* From and to 4 or 16 bytes in network order. */
ip_address ip_from_bytes(const void *bytes, size_t size);
void ip_to_bytes(ip_address address, void *bytes, size_t size);

/* Four decimal numbers, or IPv6 without brackets. The forms that only inet_aton knows fail. */
bool ip_parse(const char *text, ip_address *address);
/* ADDRESS or ADDRESS/LENGTH. Bits after the prefix are left as they were written. */
bool ip_prefix_parse(const char *text, struct ip_prefix *prefix);

struct ip_text {
    char text[INET6_ADDRSTRLEN + sizeof("/128")];
};

struct ip_text ip_format(ip_address address);
struct ip_text ip_prefix_format(struct ip_prefix prefix);
