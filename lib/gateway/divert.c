#include "gateway/divert.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>

/* These must follow libc's. */
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "net/dns.h"
#include "net/netlink.h"
#include "net/sockets.h"
#include "net/synthetic.h"

#define TABLE "cordon"
#define CHAIN "gate"
enum {
    PRIORITY_MANGLE = -150
};

/* One attribute of an expression: a number, or with a size, data of that many bytes. */
struct attribute {
    uint16_t type;
    ip_address value;
    size_t size;
};

static void put_number(struct nlmsghdr *message, uint16_t type, ip_address number)
{
    netlink_put_number(message, type, htonl((uint32_t)number));
}

static void put_expression(struct nlmsghdr *rule, const char *name,
                           const struct attribute *attribute)
{
    struct nlattr *element = netlink_begin_nest(rule, NFTA_LIST_ELEM);
    netlink_put_string(rule, NFTA_EXPR_NAME, name);
    struct nlattr *attributes = netlink_begin_nest(rule, NFTA_EXPR_DATA);
    for (; attribute->type != 0; attribute++) {
        if (attribute->size == 0) {
            put_number(rule, attribute->type, attribute->value);
            continue;
        }
        uint8_t bytes[sizeof(ip_address)];
        ip_to_bytes(attribute->value, bytes, attribute->size);
        struct nlattr *data = netlink_begin_nest(rule, attribute->type);
        netlink_put(rule, NFTA_DATA_VALUE, bytes, attribute->size);
        netlink_end_nest(rule, data);
    }
    netlink_end_nest(rule, attributes);
    netlink_end_nest(rule, element);
}

#define EXPRESSION(rule, name, ...) \
    put_expression(rule, name, (const struct attribute[]){__VA_ARGS__, {0}})

static void compare(struct nlmsghdr *rule, enum nft_cmp_ops how, ip_address value, size_t size)
{
    EXPRESSION(rule, "cmp", {NFTA_CMP_SREG, NFT_REG_1}, {NFTA_CMP_OP, how},
               {NFTA_CMP_DATA, value, size});
}

static void require(struct nlmsghdr *rule, enum nft_meta_keys key, uint8_t value)
{
    EXPRESSION(rule, "meta", {NFTA_META_KEY, key}, {NFTA_META_DREG, NFT_REG_1});
    compare(rule, NFT_CMP_EQ, value, 1);
}

static void except(struct nlmsghdr *rule, size_t offset, ip_address value, size_t size)
{
    EXPRESSION(rule, "payload", {NFTA_PAYLOAD_DREG, NFT_REG_1},
               {NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER}, {NFTA_PAYLOAD_OFFSET, offset},
               {NFTA_PAYLOAD_LEN, size});
    compare(rule, NFT_CMP_NEQ, value, size);
}

static struct nlmsghdr *create(struct netlink *netlink, enum nf_tables_msg_types type)
{
    const struct nfgenmsg header = {.nfgen_family = NFPROTO_INET};
    return netlink_add(netlink, (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | type), NLM_F_CREATE, &header,
                       sizeof(header));
}

static void add_rule(struct netlink *netlink, uint8_t family)
{
    struct nlmsghdr *rule = create(netlink, NFT_MSG_NEWRULE);
    netlink_put_string(rule, NFTA_RULE_TABLE, TABLE);
    netlink_put_string(rule, NFTA_RULE_CHAIN, CHAIN);
    struct nlattr *expressions = netlink_begin_nest(rule, NFTA_RULE_EXPRESSIONS);
    require(rule, NFT_META_NFPROTO, family);
    require(rule, NFT_META_L4PROTO, IPPROTO_TCP);
    if (family == NFPROTO_IPV4) {
        except(rule, offsetof(struct iphdr, daddr), IN_LOOPBACKNET, 1);
        except(rule, offsetof(struct iphdr, daddr), INSIDE_ADDRESS, sizeof(struct in_addr));
    } else {
        except(rule, offsetof(struct ip6_hdr, ip6_dst), IP_LOOPBACK6, sizeof(struct in6_addr));
    }
    EXPRESSION(rule, "immediate", {NFTA_IMMEDIATE_DREG, NFT_REG_1},
               {NFTA_IMMEDIATE_DATA, DNS_PORT, sizeof(uint16_t)});
    EXPRESSION(rule, "tproxy", {NFTA_TPROXY_FAMILY, NFPROTO_UNSPEC},
               {NFTA_TPROXY_REG_PORT, NFT_REG_1});
    netlink_end_nest(rule, expressions);
}

int divert_connections(struct error *error)
{
    AUTO_NETLINK struct netlink *netlink = netlink_open(NETLINK_NETFILTER, error);
    if (netlink == NULL)
        return -1;
    const struct nfgenmsg batch = {.res_id = htons(NFNL_SUBSYS_NFTABLES)};
    netlink_add(netlink, NFNL_MSG_BATCH_BEGIN, 0, &batch, sizeof(batch));
    netlink_put_string(create(netlink, NFT_MSG_NEWTABLE), NFTA_TABLE_NAME, TABLE);

    struct nlmsghdr *chain = create(netlink, NFT_MSG_NEWCHAIN);
    netlink_put_string(chain, NFTA_CHAIN_TABLE, TABLE);
    netlink_put_string(chain, NFTA_CHAIN_NAME, CHAIN);
    netlink_put_string(chain, NFTA_CHAIN_TYPE, "filter");
    struct nlattr *hook = netlink_begin_nest(chain, NFTA_CHAIN_HOOK);
    put_number(chain, NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING);
    put_number(chain, NFTA_HOOK_PRIORITY, (uint32_t)PRIORITY_MANGLE);
    netlink_end_nest(chain, hook);

    add_rule(netlink, NFPROTO_IPV4);
    add_rule(netlink, NFPROTO_IPV6);
    netlink_add(netlink, NFNL_MSG_BATCH_END, 0, &batch, sizeof(batch));
    if (netlink_commit(netlink) == 0)
        return 0;
    error_set_errno(error, "cannot divert connections to the gateway");
    return fail_advise(error, "the kernel needs the modules nf_tables and nft_tproxy");
}
