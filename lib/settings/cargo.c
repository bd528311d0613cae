/* cargo's config.toml. The copy has one dotted key on each line. */
#include <fnmatch.h>
#include <string.h>

#include "settings/packages.h"
#include "settings/redact.h"
#include "settings/toml.h"

enum kind {
    WITHHELD,
    PLAIN,
    INDEX,
    PROXY,
    BUNDLE,
};

/* The variables that say how to build. [env] is also where people keep tokens. */
#define VARIABLES                                                                               \
    "AR,AR_*,CC,CC_*,CFLAGS,CFLAGS_*,CPPFLAGS,CXX,CXX_*,CXXFLAGS,CXXFLAGS_*,LDFLAGS,"           \
    "BINDGEN_EXTRA_CLANG_ARGS,CMAKE_GENERATOR,CMAKE_PREFIX_PATH,CMAKE_TOOLCHAIN_FILE,"          \
    "LIBCLANG_PATH,OPENSSL_DIR,OPENSSL_INCLUDE_DIR,OPENSSL_LIB_DIR,OPENSSL_NO_VENDOR,"          \
    "OPENSSL_STATIC,PKG_CONFIG,PKG_CONFIG_*,PROTOC,PYO3_PYTHON,RUSTC_BOOTSTRAP,RUST_BACKTRACE," \
    "RUST_LOG,RUST_MIN_STACK,RUST_TEST_THREADS,SQLX_OFFLINE"

/* A key's parts, each a list of globs. A rule covers everything below its last part. */
static const struct {
    enum kind kind;
    const char *parts[4];
} allowed[] = {
    {INDEX, {"registries", "*", "index"}},
    {INDEX, {"registry", "index"}},
    {INDEX, {"source", "*", "registry"}},
    {PROXY, {"http", "proxy"}},
    {BUNDLE, {"http", "cainfo,proxy-cainfo"}},
    {PLAIN, {"registries", "*", "protocol"}},
    {PLAIN, {"registry", "default"}},
    {PLAIN, {"source", "*", "replace-with,directory,local-registry,git,branch,tag,rev"}},
    {PLAIN, {"patch", "*", "*", "path,git,branch,tag,rev,version,package,registry"}},
    {PLAIN, {"http", "check-revoke,debug,low-speed-limit,multiplexing,ssl-version,timeout"}},
    {PLAIN, {"net", "git-fetch-with-cli,offline,retry"}},
    {PLAIN, {"net", "ssh", "known-hosts"}},
    {PLAIN,
     {"build", "build-dir,dep-info-basedir,incremental,jobs,pipelining,rustc,rustc-wrapper,"
               "rustc-workspace-wrapper,rustdoc,rustdocflags,rustflags,target,target-dir,"
               "warnings"}},
    {PLAIN, {"target", "*", "ar,linker,runner,rustdocflags,rustflags"}},
    {PLAIN, {"target", "*", "*", "rustc-cfg,rustc-flags,rustc-link-lib,rustc-link-search"}},
    {PLAIN, {"env", VARIABLES}},
    {PLAIN, {"cargo-new", "vcs"}},
    {PLAIN, {"alias,cache,future-incompat-report,paths,profile,resolver,term,unstable"}},
};

static bool matches_any(const char *globs, const char *part)
{
    AUTO_STRLIST struct strlist list = {0};
    strlist_add_split(&list, globs, ',');
    vec_each (glob, &list) {
        if (fnmatch(*glob, part, 0) == 0)
            return true;
    }
    return false;
}

static enum kind kind_of(const struct toml_value *value)
{
    for (size_t i = 0; i < COUNT_OF(allowed) && !value->is_nested; i++) {
        const char *const *parts = allowed[i].parts;
        size_t count = COUNT_OF(allowed[i].parts);
        size_t n = 0;
        while (n < count && parts[n] != NULL && n < value->key.count &&
               matches_any(parts[n], value->key.items[n]))
            n++;
        if (n == count || parts[n] == NULL)
            return allowed[i].kind;
    }
    return WITHHELD;
}

/* Returns whether something was left out. */
static bool add_redacted(struct text *out, const char *string, enum kind kind)
{
    AUTO_TEXT struct text clean = {0};
    (kind == INDEX   ? redact_index_urls
     : kind == PROXY ? redact_proxy
                     : redact_urls)(&clean, string);
    toml_add_string(out, clean.data);
    return !str_equal(clean.data, string);
}

static bool add_value(struct text *out, const struct toml_value *value, enum kind kind,
                      const struct package_host *host)
{
    bool lost = false;
    vec_each (part, &value->key) {
        text_add(out, part > value->key.items ? "." : "");
        lost |= add_redacted(out, *part, PLAIN);
    }
    text_add(out, value->is_array ? " = [" : " = ");
    vec_each (item, &value->items) {
        text_add(out, item > value->items.items ? ", " : "");
        AUTO_FREE char *path =
            item->is_string && kind == BUNDLE ? host->carry(host->context, item->text) : NULL;
        if (item->is_string)
            lost |= add_redacted(out, path ? path : item->text, kind);
        else
            text_add(out, item->text);
    }
    text_add(out, value->is_array ? "]\n" : "\n");
    return lost;
}

bool cargo_settings_copy(const char *toml, const struct package_host *host, struct text *shown)
{
    AUTO_TOML struct toml parsed = {0};
    toml_parse(toml, &parsed);
    /* With half of its settings, cargo could turn to the public registry. */
    text_add(shown, parsed.invalid ? "cordon cannot read the original of this file\n" : "");
    if (parsed.invalid)
        return true;
    bool lost = parsed.has_comment;
    vec_each (value, &parsed.values) {
        enum kind kind = kind_of(value);
        lost |= kind == WITHHELD || add_value(shown, value, kind, host);
    }
    return lost;
}
