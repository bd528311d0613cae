/* What shows of addresses, and of the settings of package managers. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "settings/packages.h"
#include "settings/redact.h"

#define MARK "withheld-by-cordon"

static char *carry(void *context, const char *path)
{
    (void)context;
    return str_format("/copy%s", path);
}

static const struct package_host host = {carry, getenv};

TEST(variables_lose_their_tokens_and_keep_their_indexes)
{
    static const char *const cases[][2] = {
        {"A=x https://me:p@ss@a.test/b@c?t=canary#canary y", "A=x https://a.test/b@c y"},
        {"A=https://me:can/ary@a.test/", "A=https://a.test/"},
        {"A=https://a.test:80/@scope", NULL},
        {"A=git+ssh://git:canary@a.test/r", "A=git+ssh://git@a.test/r"},
        {"A=https://m.test/https://canary@a.test/r", "A=https://m.test/https://a.test/r"},
        {"PIP_INDEX_URL=https://a.test/canary/simple/",
         "PIP_INDEX_URL=https://a.test/" MARK "/simple/"},
        {"PIP_INDEX_URL=https://a.test/1234-5678/simple",
         "PIP_INDEX_URL=https://a.test/" MARK "/simple"},
        {"PIP_INDEX_URL=https://a.test/x,canary/simple",
         "PIP_INDEX_URL=https://a.test/" MARK "/simple"},
        {"PIP_INDEX_URL=https://a.test/artifactory/api/pypi/wombat/simple", NULL},
        {"PIP_EXTRA_INDEX_URL=http://a.test:1/root/pypi/+simple/ https://b.test/whl/cu118", NULL},
        {"npm_config_registry=https://a.test/repository/wombat/", NULL},
        {"PIP_INDEX_URL=file:///srv/wombat/simple", NULL},
        {"GOPROXY=https://a.test,https://b.test/go|direct", NULL},
        {"GOPROXY=https://a.test,https://me:can,ary@b.test,direct",
         "GOPROXY=https://a.test,https://b.test"},
        {"GOPROXY=a.test/canary|https://b.test", "GOPROXY=a.test/" MARK},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_TEXT struct text out = {0};
        redact_variable(&out, cases[i][0]);
        assert_string_equal(out.data, cases[i][1] ?: cases[i][0]);
    }
}

TEST(an_npmrc_shows_its_known_keys)
{
    AUTO_TEXT struct text shown = {0};
    assert_true(
        npm_settings_show("\xef\xbb\xbfregistry = \"https://me:canary@a.test/\"\r\n"
                          "//a.test/:_authToken=canary\r# canary\n_auth=canary\n"
                          "@s:registry=https://b.test/canary/ ; canary\nunknown=canary\n"
                          "proxy=me:canary@p.test:1\nomit[]=dev\nsave-exact\n[x]\ntag=canary",
                          &shown));
    assert_string_equal(shown.data,
                        "registry=https://a.test/\n@s:registry=https://b.test/" MARK "/\n"
                        "proxy=p.test:1\nomit[]=dev\nsave-exact=true\n");
    assert_false(npm_settings_show("registry=https://a.test/\r\n\nfund = false", &shown));
    assert_true(npm_settings_show("; an old token\n", &shown));
}

TEST(the_users_npmrc_has_its_variables_expanded)
{
    AUTO_TEXT struct text shown = {0};
    setenv("PLACE", "/h", 1);
    setenv("TOKEN", "canary", 1);
    npm_settings_copy("cafile=${PLACE}/ca.pem\nregistry=https://a.test/${TOKEN}/\ntag=${TOKEN}",
                      &host, &shown);
    assert_string_equal(shown.data,
                        "cafile=/copy/h/ca.pem\nregistry=https://a.test/" MARK "/\ntag=${TOKEN}\n");
}

static char *pip(const char *first, const char *second, const char *variable)
{
    AUTO_STRLIST struct strlist files = {0};
    AUTO_STRLIST struct strlist inside = {0};
    struct text shown = {0};
    strlist_add(&files, first);
    strlist_add(&files, second);
    strlist_add(&inside, variable);
    pip_settings_copy(&files, &inside, &host, &shown);
    return text_take(&shown);
}

TEST(pips_files_become_one)
{
    AUTO_FREE char *shown =
        pip("[global]\r\nTimeout: 1\r\nindex_url = https://me:canary@a.test/\r\n"
            "password = x\n  timeout = canary\n[canary]\nuser = 1",
            "[install]\nno-binary =\n  a\n\n# canary\n  b\n[global]\n"
            " timeout = 2\n proxy = me:canary@p.test:1\n cert = /ca\n client-cert = /canary",
            "A=");
    assert_string_equal(shown, "[global]\ntimeout = 2\nindex-url = https://a.test/\n"
                               "proxy = p.test:1\ncert = /copy/ca\n[install]\nno-binary = a b\n");
}

static bool forbids_indexes(const char *file, const char *variable)
{
    AUTO_FREE char *shown = pip(file, "", variable);
    return strstr(shown, "no-index = true") != NULL;
}

TEST(pip_gets_no_other_index_when_one_loses_its_token)
{
    const char *private = "[global]\nextra-index-url = https://canary@a.test/";
    assert_true(forbids_indexes(private, "A="));
    assert_false(forbids_indexes("[global]\nextra-index-url = https://a.test/", "A="));
    assert_true(forbids_indexes("[global]\nindex-url = https://a.test/canary/",
                                "PIP_EXTRA_INDEX_URL=https://b.test/"));
    setenv("PIP_EXTRA_INDEX_URL", "https://canary@a.test/", 1);
    assert_true(forbids_indexes("", "PIP_EXTRA_INDEX_URL=https://a.test/"));
    assert_false(forbids_indexes(private, "PIP_EXTRA_INDEX_URL=https://canary@a.test/"));
}

TEST(cargos_keys_are_judged_however_they_are_spelled)
{
    AUTO_TEXT struct text shown = {0};
    assert_true(
        cargo_settings_copy("registries = { a = { index = 'sparse+https://canary@a.test/', "
                            "\"t\\u006fken\" = \"canary\" } }\r\n"
                            "[registry]\ntoken = \"\"\"\n[build]\njobs = 'canary' \"\"\"\"\n"
                            "[env]\nPAT = 'canary'\nCC = { value = \"c\\\\c\", force = true }\n"
                            "[target.'cfg(unix)']\nrustflags = [\n  '-g', # canary\n  "
                            "'-O',\n]\n[[alias]]\nb = 'canary'",
                            &host, &shown));
    assert_string_equal(
        shown.data, "\"registries\".\"a\".\"index\" = \"sparse+https://a.test/\"\n"
                    "\"env\".\"CC\".\"value\" = \"c\\u005cc\"\n\"env\".\"CC\".\"force\" = true\n"
                    "\"target\".\"cfg(unix)\".\"rustflags\" = [\"-g\", \"-O\"]\n");
    assert_false(cargo_settings_copy("[build]\njobs = 2\n[http]\ncainfo = '/ca'", &host, &shown));
    assert_true(cargo_settings_copy("[build]\njobs = 2 # canary", &host, &shown));
    assert_true(cargo_settings_copy("[build]\njobs = 2 canary", &host, &shown));
    assert_null(strstr(shown.data, "canary"));
}

TEST(gos_settings_show_by_name)
{
    AUTO_TEXT struct text shown = {0};
    assert_true(go_settings_show("GOAUTH=canary\r\nGOPRIVATE=a.test\r\nX=canary\n"
                                 "GOPROXY=https://canary@a.test,direct",
                                 &shown));
    assert_string_equal(shown.data, "GOPRIVATE=a.test\nGOPROXY=https://a.test\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_lose_their_tokens_and_keep_their_indexes),
        cmocka_unit_test(an_npmrc_shows_its_known_keys),
        cmocka_unit_test(the_users_npmrc_has_its_variables_expanded),
        cmocka_unit_test(pips_files_become_one),
        cmocka_unit_test(pip_gets_no_other_index_when_one_loses_its_token),
        cmocka_unit_test(cargos_keys_are_judged_however_they_are_spelled),
        cmocka_unit_test(gos_settings_show_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
