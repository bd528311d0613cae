#include "guest/tar.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <tar.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    BLOCK = 512,
    PAX_TYPE = 'x'
};
#define LARGEST_NUMBER UINT64_C(077777777777)

struct header {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8], type;
    char target[100], magic[6], version[2], rest[247];
};
_Static_assert(sizeof(struct header) == BLOCK, "a header is one block");

static const char zeroes[BLOCK] = {0};

static void pad(FILE *archive, uint64_t size)
{
    fwrite(zeroes, 1, -size % BLOCK, archive);
}

/* Fills all of a field but its last byte. */
static void put_octal(char *field, size_t size, uint64_t number)
{
    for (size_t i = size - 1; i-- > 0; number /= 8)
        field[i] = (char)('0' + number % 8);
}

static void write_block(FILE *archive, struct header header, const char *name, uint64_t size)
{
    memcpy(header.name, name, strnlen(name, sizeof(header.name)));
    put_octal(header.uid, sizeof(header.uid), 0);
    put_octal(header.gid, sizeof(header.gid), 0);
    put_octal(header.size, sizeof(header.size), size);
    memcpy(header.magic, TMAGIC, TMAGLEN);
    memcpy(header.version, TVERSION, TVERSLEN);
    memset(header.checksum, ' ', sizeof(header.checksum));
    uint64_t sum = 0;
    for (size_t i = 0; i < BLOCK; i++)
        sum += ((const uint8_t *)&header)[i];
    put_octal(header.checksum, sizeof(header.checksum) - 1, sum);
    header.checksum[sizeof(header.checksum) - 2] = '\0';
    fwrite(&header, 1, BLOCK, archive);
}

/* A record begins with its length, which counts its own digits. */
static void add_record(struct text *records, const char *key, const char *value)
{
    size_t length = strlen(key) + strlen(value) + strlen("0 =\n");
    for (size_t power = 10; length >= power; power *= 10)
        length++;
    text_addf(records, "%zu %s=%s\n", length, key, value);
}

static char type_of(mode_t mode, const char *target)
{
    if (*target != '\0')
        return S_ISLNK(mode) ? SYMTYPE : LNKTYPE;
    return S_ISDIR(mode) ? DIRTYPE : S_ISFIFO(mode) ? FIFOTYPE : REGTYPE;
}

/* `records` may hold some already. */
static void write_header(FILE *archive, const char *path, const struct stat *status,
                         const char *target, uint64_t size, struct text *records)
{
    struct header header = {.type = PAX_TYPE};
    uint64_t seconds = (uint64_t)MAX(status->st_mtim.tv_sec, 0);
    put_octal(header.mode, sizeof(header.mode), status->st_mode & 07777);
    put_octal(header.mtime, sizeof(header.mtime), MIN(seconds, LARGEST_NUMBER));

    char number[48];
    if (strlen(path) > sizeof(header.name))
        add_record(records, "path", path);
    if (strlen(target) > sizeof(header.target))
        add_record(records, "linkpath", target);
    if (size > LARGEST_NUMBER) {
        snprintf(number, sizeof(number), "%" PRIu64, size);
        add_record(records, "size", number);
    }
    if (status->st_mtim.tv_nsec != 0) {
        snprintf(number, sizeof(number), "%" PRIu64 ".%09ld", seconds, status->st_mtim.tv_nsec);
        add_record(records, "mtime", number);
    }
    if (records->length > 0) {
        write_block(archive, header, "PaxHeader", records->length);
        fwrite(records->data, 1, records->length, archive);
        pad(archive, records->length);
    }

    header.type = type_of(status->st_mode, target);
    memcpy(header.target, target, strnlen(target, sizeof(header.target)));
    write_block(archive, header, path, size > LARGEST_NUMBER ? 0 : size);
}

void tar_entry(FILE *archive, const char *path, const struct stat *status, const char *target)
{
    AUTO_TEXT struct text records = {0};
    write_header(archive, path, status, target, 0, &records);
}

struct stretch {
    off_t start;
    off_t end;
};

static int write_data(FILE *archive, int fd, struct stretch stretch)
{
    static char buffer[128 * BLOCK];
    while (stretch.start < stretch.end) {
        const ssize_t count = pread(
            fd, buffer, MIN((size_t)(stretch.end - stretch.start), sizeof(buffer)), stretch.start);
        if (count == 0)
            errno = ENODATA;
        if (count <= 0 || fwrite(buffer, (size_t)count, 1, archive) != 1)
            return -1;
        stretch.start += count;
    }
    return 0;
}

/* Version 1.0 of GNU tar's sparse format: a map in decimal, padded to a block, before the data. */
static void describe_holes(const struct stretch *stretches, size_t count, const char *path,
                           struct text *records, struct text *map)
{
    AUTO_FREE char *size = str_format("%jd", (intmax_t)stretches[count - 1].end);
    add_record(records, "GNU.sparse.major", "1");
    add_record(records, "GNU.sparse.minor", "0");
    add_record(records, "GNU.sparse.name", path);
    add_record(records, "GNU.sparse.realsize", size);
    text_addf(map, "%zu\n", count);
    for (size_t i = 0; i < count; i++)
        text_addf(map, "%jd\n%jd\n", (intmax_t)stretches[i].start,
                  (intmax_t)(stretches[i].end - stretches[i].start));
    text_add_n(map, zeroes, -map->length % BLOCK);
}

int tar_file(FILE *archive, const char *path, const struct stat *status, int fd)
{
    const bool may_have_holes = status->st_blocks * BLOCK < status->st_size;
    VEC(struct stretch) stretches = {0};
    uint64_t size = 0;
    for (off_t start = 0, end = -1; end < status->st_size; start = end) {
        end = may_have_holes ? file_next_data(fd, &start, status->st_size) : status->st_size;
        vec_push(&stretches, (struct stretch){start, end});
        size += (uint64_t)(end - start);
    }
    AUTO_TEXT struct text records = {0};
    AUTO_TEXT struct text map = {0};
    if (stretches.count > 0 && size < (uint64_t)status->st_size)
        describe_holes(stretches.items, stretches.count, path, &records, &map);
    write_header(archive, path, status, "", map.length + size, &records);
    fwrite(text_string(&map), 1, map.length, archive);
    int result = 0;
    vec_each (stretch, &stretches)
        result = result < 0 ? -1 : write_data(archive, fd, *stretch);
    free(stretches.items);
    pad(archive, size);
    return result;
}

int tar_finish(FILE *archive)
{
    fwrite(zeroes, 1, BLOCK, archive);
    fwrite(zeroes, 1, BLOCK, archive);
    return fflush(archive) == 0 && !ferror(archive) ? 0 : -1;
}
