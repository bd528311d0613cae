#include "wasi/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"

enum binary_kind binary_kind_of(const void *bytes, size_t length)
{
    struct cursor header = cursor_over(bytes, length);
    uint64_t magic = cursor_be(&header, 4);
    /* The version is for the compiler to judge. */
    cursor_take(&header, 2);
    uint64_t layer = cursor_le(&header, 2);
    if (header.overrun || magic != 0x0061736d || layer > 1)
        return BINARY_OTHER;
    return layer == 0 ? BINARY_MODULE : BINARY_COMPONENT;
}

bool binary_is_wasm(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    uint8_t header[8];
    ssize_t length = fd < 0 ? -1 : read(fd, header, sizeof(header));
    return length > 0 && binary_kind_of(header, (size_t)length) != BINARY_OTHER;
}

bool binary_is_go(const struct text *binary)
{
    static const char section[] = "go:buildid";
    return memmem(text_string(binary), MIN(binary->length, 32), section, strlen(section)) != NULL;
}

int binary_read(int fd, struct text *contents)
{
    const size_t most = INT32_MAX;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    size_t size = (size_t)status.st_size;
    if (size > most) {
        errno = EFBIG;
        return -1;
    }
    if (S_ISREG(status.st_mode)) {
        *contents =
            (struct text){.data = mem_resize(NULL, size + 1, 1), .length = 0, .capacity = size + 1};
        ssize_t length = read(fd, contents->data, size);
        contents->length = length < 0 ? 0 : (size_t)length;
        contents->data[contents->length] = '\0';
    }
    return read_all(fd, most - contents->length, contents);
}
