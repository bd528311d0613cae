/*
 * An archive, twice over so that it has a layer below it, all the way to an ext4 image in memory.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "image/ext4.h"
#include "image/prune.h"
#include "image/source.h"
#include "tar-input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const words[] = {
    "a",
    "b",
    "c",
    "",
    ".",
    "..",
    ".wh.a",
    ".wh.b",
    ".wh..wh..opq",
    ".wh.",
    "bin",
    "sudo",
    "lost+found",
    ".cordon",
    "index.json",
    "manifest.json",
    "blobs/sha256",
    "layer.tar",
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct image_options options = {.size = 4 << 20, .inodes = 1000, .harden = true};
    AUTO_TEXT struct text tar = {0};
    tar_from_input(data, size, words, COUNT_OF(words), &tar);

    struct error error;
    AUTO_CLOSE int fd = memfd_create("image", MFD_CLOEXEC);
    AUTO_IMAGE struct image image;
    image_init(&image, fd, &options);
    for (int round = 0; round < 2; round++) {
        struct memory_stream input = memory_stream_over(tar.data, tar.length);
        if (source_add_archive(&image, &input.stream, &error) < 0)
            return 0;
    }
    image_prune(&image);
    if (ext4_write(&image, &error) < 0 && strstr(error.text, "share a block") != NULL)
        abort();
    return 0;
}
