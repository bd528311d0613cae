#include "plan/caches.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/dirs.h"
#include "base/path.h"

/* Only the folders of packages: settings and credentials lie beside most of them. */
const struct package_cache package_caches[] = {
    {"Go", "go/pkg/mod", "GOMODCACHE", "", NULL},
    {"Go", "go/pkg/mod", "GOPATH", "pkg/mod", "go/pkg/mod"},
    {"cargo", "cargo/registry", "CARGO_HOME", "registry", ".cargo/registry"},
    {"cargo", "cargo/git", "CARGO_HOME", "git", ".cargo/git"},
    {"Maven", ".m2/repository", NULL, NULL, ".m2/repository"},
    {"Gradle", "gradle/caches/modules-2", "GRADLE_USER_HOME", "caches/modules-2",
     ".gradle/caches/modules-2"},
    {"Gradle", "gradle/wrapper/dists", "GRADLE_USER_HOME", "wrapper/dists",
     ".gradle/wrapper/dists"},
    {"npm", "cache/npm/_cacache", "NPM_CONFIG_CACHE", "_cacache", ".npm/_cacache"},
    {"pnpm", PNPM_STORE, "PNPM_HOME", "store", NULL},
    {"pnpm", PNPM_STORE, "XDG_DATA_HOME", "pnpm/store", ".local/share/pnpm/store"},
    {"pnpm", "cache/pnpm", "XDG_CACHE_HOME", "pnpm", ".cache/pnpm"},
    {"pip", "cache/pip", "PIP_CACHE_DIR", "", NULL},
    {"pip", "cache/pip", "XDG_CACHE_HOME", "pip", ".cache/pip"},
    {"uv", "cache/uv", "UV_CACHE_DIR", "", NULL},
    {"uv", "cache/uv", "XDG_CACHE_HOME", "uv", ".cache/uv"},
};
const size_t package_cache_count = COUNT_OF(package_caches);

char *package_cache_name(const struct package_cache *cache)
{
    const char *named = cache->variable ? getenv(cache->variable) : NULL;
    const bool is_named = named != NULL && *named == '/';
    AUTO_FREE char *home = is_named || cache->usual == NULL ? NULL : dirs_home();
    if (!is_named && home == NULL)
        return NULL;
    return is_named ? path_join(named, cache->below) : path_join(home, cache->usual);
}

char *package_cache_find(const struct package_cache *cache)
{
    AUTO_FREE char *path = package_cache_name(cache);
    struct stat status;
    const bool exists = path != NULL && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return exists ? realpath(path, NULL) : NULL;
}
