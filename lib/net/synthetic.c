#include "net/synthetic.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    FIRST_SLOT = 256,
    LEARNT = 4096
};

struct synthetic {
    const char *slots[SYNTHETIC_SIZE];
    struct {
        char *name;
        size_t slot;
    } learnt[LEARNT];
    size_t next;
    /* Copies, since rules can be revoked. */
    struct strlist named;
};

bool synthetic_holds(ip_address address)
{
    return address - IP4(SYNTHETIC_BASE) < SYNTHETIC_SIZE;
}

/* The name's slot, or the free one where it belongs. A policy is too small to fill them all. */
static size_t find_slot(const struct synthetic *names, const char *name)
{
    for (uint64_t probe = hash_bytes(name, strlen(name));; probe++) {
        size_t slot = probe % SYNTHETIC_SIZE;
        /* Some programs take an address that ends in 0 or 255 for a network's. */
        if (slot < FIRST_SLOT || (uint8_t)(slot + 1) <= 1)
            continue;
        if (names->slots[slot] == NULL || str_equal(names->slots[slot], name))
            return slot;
    }
}

struct synthetic *synthetic_create(const struct net_rules *rules)
{
    struct synthetic *names = mem_alloc(sizeof(*names));
    vec_each (rule, rules) {
        if (rule->host.kind != HOST_NAME)
            continue;
        strlist_add(&names->named, rule->host.name);
        names->slots[find_slot(names, rule->host.name)] =
            names->named.items[names->named.count - 1];
    }
    return names;
}

void synthetic_free(struct synthetic *names)
{
    for (size_t i = 0; i < LEARNT; i++)
        free(names->learnt[i].name);
    strlist_free(&names->named);
    free(names);
}

ip_address synthetic_address(struct synthetic *names, const char *name)
{
    const size_t slot = find_slot(names, name);
    if (names->slots[slot] == NULL) {
        __typeof__(*names->learnt) *oldest = &names->learnt[names->next++ % LEARNT];
        names->slots[oldest->slot] = NULL;
        free(oldest->name);
        oldest->name = str_copy(name);
        oldest->slot = slot;
        names->slots[slot] = oldest->name;
    }
    return IP4(SYNTHETIC_BASE + slot);
}

const char *synthetic_name(const struct synthetic *names, ip_address address)
{
    return synthetic_holds(address) ? names->slots[address - IP4(SYNTHETIC_BASE)] : NULL;
}
