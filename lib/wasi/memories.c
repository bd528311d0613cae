#include "wasi/memories.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Compiled code checks no bounds: any 32-bit address, plus a small offset, falls in the mapping. */
static const size_t RESERVATION = (size_t)4 << 30;
static const size_t GUARD = (size_t)32 << 20;
/* Up to here, writing zeroes is quicker than having the kernel supply them. */
static const size_t KEPT = (size_t)1 << 20;

enum {
    MOST_IDLE = 4
};

struct slot {
    struct memories *owner;
    uint8_t *base;
    /* What the guest has, and how much of the mapping is readable and writable. */
    size_t size;
    size_t accessible;
};

static int set_accessible(struct slot *slot, size_t size)
{
    size = roundup(size, (size_t)getpagesize());
    size_t low = MIN(size, slot->accessible);
    size_t high = MAX(size, slot->accessible);
    int protection = size == high ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (low != high && mprotect(slot->base + low, high - low, protection) < 0)
        return -1;
    slot->accessible = size;
    return 0;
}

static uint8_t *on_get(void *context, size_t *size, size_t *capacity)
{
    const struct slot *slot = context;
    *size = slot->size;
    *capacity = RESERVATION;
    return slot->base;
}

static wasmtime_error_t *on_grow(void *context, size_t size)
{
    struct slot *slot = context;
    struct memories *memories = slot->owner;
    if (size - slot->size > memories->limit - memories->used) {
        memories->refused = true;
        return wasmtime_error_new("the memory limit is reached");
    }
    if (size > RESERVATION || set_accessible(slot, size) < 0)
        return wasmtime_error_new("cannot map that much memory");
    memories->used += size - slot->size;
    slot->size = size;
    return NULL;
}

static int wipe(struct slot *slot, size_t size)
{
    memset(slot->base, 0, MIN(size, KEPT));
    if (size <= KEPT)
        return 0;
    return madvise(slot->base + KEPT, size - KEPT, MADV_DONTNEED) ? -1 : set_accessible(slot, KEPT);
}

static void on_release(void *context)
{
    struct slot *slot = context;
    struct memories *memories = slot->owner;
    size_t size = slot->size;
    memories->used -= size;
    slot->size = 0;
    if (memories->idle.count < MOST_IDLE && wipe(slot, size) == 0) {
        vec_push(&memories->idle, slot);
        return;
    }
    munmap(slot->base - GUARD, GUARD + RESERVATION + GUARD);
    free(slot);
}

static struct slot *take_slot(struct memories *memories)
{
    if (memories->idle.count > 0)
        return memories->idle.items[--memories->idle.count];
    uint8_t *mapping = mmap(NULL, GUARD + RESERVATION + GUARD, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    struct slot *slot = mem_alloc(sizeof(*slot));
    *slot = (struct slot){.owner = memories, .base = mapping + GUARD};
    return slot;
}

static wasmtime_error_t *on_new(void *context, const wasmtime_memory_request_t *request,
                                wasmtime_linear_memory_t *memory)
{
    if (request->reserved_size_in_bytes > RESERVATION || request->guard_size_in_bytes > GUARD)
        return wasmtime_error_new("Wasmtime wants a larger mapping than it was configured for");
    struct slot *slot = take_slot(context);
    if (slot == NULL)
        return wasmtime_error_new("cannot reserve 4 GiB of address space; is `ulimit -v` set?");
    wasmtime_error_t *failure = on_grow(slot, request->minimum);
    if (failure != NULL)
        on_release(slot);
    else
        *memory = (wasmtime_linear_memory_t){slot, on_get, on_grow, on_release};
    return failure;
}

void memories_configure(struct memories *memories, wasm_config_t *config)
{
    wasmtime_config_memory_reservation_set(config, RESERVATION);
    wasmtime_config_memory_guard_size_set(config, GUARD);
    wasmtime_config_memory_may_move_set(config, false);
    wasmtime_config_memory_init_cow_set(config, false);
    wasmtime_config_host_memory_creator_set(config,
                                            &(wasmtime_memory_creator_t){memories, on_new, NULL});
}
