/* A kernel package, a bzImage, a vmlinux, an Image, a module or an init program. */
#include <stdlib.h>
#include <string.h>

#include "image/binary.h"
#include "image/kernel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Spares the fuzzer from finding a bzImage's header half a kilobyte in. */
enum {
    BOOT_HEADER = 0x1f1
};

static void parse(const uint8_t *bytes, size_t size)
{
    struct error error;
    AUTO_KERNEL struct kernel kernel;
    kernel_init(&kernel);
    if (kernel_parse(&kernel, bytes, size, &error) == 0 && strchr(kernel.release, '/') != NULL)
        abort();
    struct memory_stream file = memory_stream_over(bytes, size);
    if (modules_want(&kernel.modules, "ext4.ko") &&
        modules_take(&kernel.modules, "ext4.ko", &file.stream, &error) == 0)
        (void)!modules_order(&kernel.modules, "6", &error);
    is_static_program(cursor_over(bytes, size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    AUTO_FREE uint8_t *padded = mem_alloc(BOOT_HEADER + size);
    memcpy(padded + BOOT_HEADER, data, size);
    if (is_packed_kernel(cursor_over(padded, BOOT_HEADER + size)))
        parse(padded, BOOT_HEADER + size);
    return 0;
}
