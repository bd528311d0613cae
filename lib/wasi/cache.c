#include "wasi/cache.h"

#include <fcntl.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <nettle/umac.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/nettle.h"
#include "base/path.h"
#include "wasi/binary.h"

enum {
    SECRET_SIZE = 32
};

/* What follows the code in an entry. */
struct seal {
    uint8_t salt[16];
    uint8_t tag[UMAC128_DIGEST_SIZE];
};

static bool make_secret(const char *directory, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == SECRET_SIZE)
        return true;
    /* If two runs race here, the loser's entry is rebuilt once. */
    struct error ignored;
    uint8_t secret[SECRET_SIZE];
    bool made = getrandom(secret, sizeof(secret), 0) == sizeof(secret) &&
                directory_make(AT_FDCWD, directory, 0700, &ignored) == 0 &&
                file_replace(AT_FDCWD, path, secret, sizeof(secret), &ignored) == 0;
    explicit_bzero(secret, sizeof(secret));
    return made;
}

void cache_open(struct cache *cache)
{
    *cache = (struct cache){0};
    struct error ignored;
    AUTO_FREE char *config = dirs_config();
    AUTO_FREE char *secret_file = config ? path_join(config, "wasi-cache.key") : NULL;
    if (secret_file == NULL || !make_secret(config, secret_file))
        return;
    AUTO_FREE char *directory = dirs_cache("wasi", &ignored);
    cache->directory = directory ? realpath(directory, NULL) : NULL;
    cache->secret_file = realpath(secret_file, NULL);
    if (cache->directory == NULL || cache->secret_file == NULL)
        cache_free(cache);
}

void cache_free(struct cache *cache)
{
    free(cache->directory);
    free(cache->secret_file);
    *cache = (struct cache){0};
}

char *cache_name(const struct text *binary, const char *variant)
{
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&hash);
    sha256_update(&hash, binary->length, (const uint8_t *)text_string(binary));
    NETTLE_DIGEST(sha256_digest, &hash, digest);

    struct text name = {0};
    for (size_t i = 0; i < sizeof(digest); i++)
        text_addf(&name, "%02x", digest[i]);
    text_addf(&name, "-wasmtime-%s", variant);
    return text_take(&name);
}

static bool read_secret(const struct cache *cache, uint8_t secret[SECRET_SIZE])
{
    AUTO_CLOSE int fd = open(cache->secret_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
           (status.st_mode & 022) == 0 && read(fd, secret, SECRET_SIZE) == SECRET_SIZE;
}

/* Fills in the tag. UMAC is several times as quick as SHA-256, given a key for each message. */
static bool sign(const struct cache *cache, const char *name, const struct text *code,
                 struct seal *seal)
{
    struct {
        uint8_t secret[SECRET_SIZE];
        struct sha256_ctx hash;
        uint8_t key[SHA256_DIGEST_SIZE];
        struct umac128_ctx mac;
    } state;
    bool known = read_secret(cache, state.secret);
    if (known) {
        sha256_init(&state.hash);
        sha256_update(&state.hash, sizeof(seal->salt), seal->salt);
        sha256_update(&state.hash, strlen(name) + 1, (const uint8_t *)name);
        sha256_update(&state.hash, sizeof(state.secret), state.secret);
        NETTLE_DIGEST(sha256_digest, &state.hash, state.key);
        umac128_set_key(&state.mac, state.key);
        umac128_update(&state.mac, code->length, (const uint8_t *)text_string(code));
        NETTLE_DIGEST(umac128_digest, &state.mac, seal->tag);
    }
    /* This process goes on to run the guest. */
    explicit_bzero(&state, sizeof(state));
    return known;
}

bool cache_find(const struct cache *cache, const char *name, struct text *code)
{
    if (cache->directory == NULL)
        return false;
    /* Read, not mapped, so that the bytes which run are those which were checked. */
    AUTO_FREE char *path = path_join(cache->directory, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct seal found;
    if (fd < 0 || binary_read(fd, code) < 0 || code->length < sizeof(found))
        return false;
    memcpy(&found, code->data + code->length - sizeof(found), sizeof(found));
    text_truncate(code, code->length - sizeof(found));
    struct seal right = found;
    return sign(cache, name, code, &right) && memeql_sec(found.tag, right.tag, sizeof(right.tag));
}

struct entry {
    const char *name;
    time_t used;
    uint64_t size;
};

static int latest_first(const void *a, const void *b)
{
    time_t first = ((const struct entry *)a)->used;
    time_t second = ((const struct entry *)b)->used;
    return (first < second) - (first > second);
}

static void prune(int directory, uint64_t most)
{
    struct error ignored;
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(directory, ".", &names, &ignored) < 0)
        return;
    AUTO_FREE struct entry *entries = mem_resize(NULL, names.count + 1, sizeof(*entries));
    size_t count = 0;
    vec_each (name, &names) {
        struct stat status;
        /* Only what looks like an entry: a link may have been put in the directory's place. */
        if (strspn(*name, "0123456789abcdef") == 2 * SHA256_DIGEST_SIZE &&
            strstr(*name, "-wasmtime-") != NULL &&
            fstatat(directory, *name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            entries[count++] = (struct entry){
                .name = *name, .used = status.st_atime, .size = (uint64_t)status.st_size};
    }
    qsort(entries, count, sizeof(*entries), latest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += entries[i].size;
        if (total > most)
            unlinkat(directory, entries[i].name, 0);
    }
}

void cache_store(const struct cache *cache, const char *name, struct text *code, uint64_t most)
{
    if (cache->directory == NULL)
        return;
    AUTO_CLOSE int directory = open(cache->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct seal seal;
    if (directory < 0 || getrandom(seal.salt, sizeof(seal.salt), 0) != sizeof(seal.salt) ||
        !sign(cache, name, code, &seal))
        return;
    prune(directory, most > code->length ? most - code->length : 0);
    struct error ignored;
    text_add_n(code, &seal, sizeof(seal));
    if (file_replace(directory, name, code->data, code->length, &ignored) < 0)
        unlinkat(directory, name, AT_REMOVEDIR);
    text_truncate(code, code->length - sizeof(seal));
}
