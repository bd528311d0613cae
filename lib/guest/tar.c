#include "guest/tar.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <tar.h>
#include <unistd.h>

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

void tar_header(FILE *archive, const char *path, const struct stat *status, const char *target)
{
    struct header header = {.type = PAX_TYPE};
    uint64_t size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    uint64_t seconds = (uint64_t)MAX(status->st_mtim.tv_sec, 0);
    put_octal(header.mode, sizeof(header.mode), status->st_mode & 07777);
    put_octal(header.mtime, sizeof(header.mtime), MIN(seconds, LARGEST_NUMBER));

    char number[48];
    AUTO_TEXT struct text records = {0};
    if (strlen(path) > sizeof(header.name))
        add_record(&records, "path", path);
    if (strlen(target) > sizeof(header.target))
        add_record(&records, "linkpath", target);
    if (size > LARGEST_NUMBER) {
        snprintf(number, sizeof(number), "%" PRIu64, size);
        add_record(&records, "size", number);
    }
    if (status->st_mtim.tv_nsec != 0) {
        snprintf(number, sizeof(number), "%" PRIu64 ".%09ld", seconds, status->st_mtim.tv_nsec);
        add_record(&records, "mtime", number);
    }
    if (records.length > 0) {
        write_block(archive, header, "PaxHeader", records.length);
        fwrite(records.data, 1, records.length, archive);
        pad(archive, records.length);
    }

    header.type = S_ISDIR(status->st_mode) ? DIRTYPE : *target ? SYMTYPE : REGTYPE;
    memcpy(header.target, target, strnlen(target, sizeof(header.target)));
    write_block(archive, header, path, size > LARGEST_NUMBER ? 0 : size);
}

int tar_contents(FILE *archive, int fd, uint64_t size)
{
    static char buffer[128 * BLOCK];
    for (uint64_t left = size; left > 0;) {
        ssize_t count = read(fd, buffer, MIN(left, sizeof(buffer)));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0 || fwrite(buffer, (size_t)count, 1, archive) != 1)
            return -1;
        left -= (uint64_t)count;
    }
    pad(archive, size);
    return 0;
}

int tar_finish(FILE *archive)
{
    fwrite(zeroes, 1, BLOCK, archive);
    fwrite(zeroes, 1, BLOCK, archive);
    return fflush(archive) == 0 && !ferror(archive) ? 0 : -1;
}
