/* The file that `go env -w` writes: a NAME=VALUE on each line. */
#include <string.h>

#include "settings/packages.h"
#include "settings/redact.h"

/* The profile sets GOPATH and the caches. */
static const char names[] =
    "AR,CC,CGO_CFLAGS,CGO_CPPFLAGS,CGO_CXXFLAGS,CGO_ENABLED,CGO_FFLAGS,CGO_LDFLAGS,CXX,FC,GCCGO,"
    "GO111MODULE,GO386,GOAMD64,GOARCH,GOARM,GOARM64,GOBIN,GODEBUG,GOEXPERIMENT,GOFIPS140,GOFLAGS,"
    "GOINSECURE,GOMIPS,GOMIPS64,GONOPROXY,GONOSUMDB,GOOS,GOPPC64,GOPRIVATE,GOPROXY,GORISCV64,"
    "GOROOT,GOSUMDB,GOTOOLCHAIN,GOVCS,GOWASM,PKG_CONFIG";

bool go_settings_show(const char *env, struct text *shown)
{
    AUTO_STRLIST struct strlist lines = {0};
    bool lost = false;
    strlist_add_split(&lines, str_after(env, "\xef\xbb\xbf") ?: env, '\n');
    text_add(shown, "");
    vec_each (item, &lines) {
        const char *line = str_trim(*item);
        AUTO_FREE char *name = str_copy_n(line, strcspn(line, "="));
        AUTO_TEXT struct text clean = {0};
        if (strchr(line, '=') != NULL && str_list_has(names, ',', name)) {
            redact_variable(&clean, line);
            text_addf(shown, "%s\n", clean.data);
        }
        lost |= !str_equal(text_string(&clean), line);
    }
    return lost;
}
