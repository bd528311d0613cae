/* The rules about secrets and paths, and the settings in which a client keeps its logins. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "net/settings.h"
#include "plan/url_path.h"
#include "secret/clients.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_rules(const char *text)
{
    struct error error;
    struct host_rule rule, again;
    enum key key;
    AUTO_SECRET_RULE struct secret_rule secret;
    (void)!secret_rule_parse(text, &secret, &error);
    free(net_change_parse(text, &key, &error));
    if (host_rule_parse(text, &rule, &error) < 0 || !host_rule_is_narrow(&rule))
        return;
    AUTO_FREE char *written = host_rule_format(&rule);
    assert(host_rule_parse(written, &again, &error) == 0);
    assert(again.methods == rule.methods && str_equal(again.path, rule.path) &&
           again.udp == rule.udp);
    AUTO_TEXT struct text path = {0};
    if (*rule.path != '\0' && url_path_decode(rule.path, &path))
        assert(url_path_matches(path.data, path.data, false) && strstr(path.data, "/../") == NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    AUTO_STRLIST struct strlist files = {0};
    struct finding finding = {.is_dry = true};
    strlist_add(&files, text);
    check_rules(text);
    find_npm_logins(&finding, &files);
    find_pip_logins(&finding, &files, text);
    find_uv_logins(&finding, &files, text);
    find_go_logins(&finding, &files, text);
    find_cargo_logins(&finding, &files);
    find_maven_logins(&finding, (const char *)data, size);
    vec_each (each, &finding.credentials) {
        AUTO_FREE char *header = form_fill(&each->form, each->value);
        assert(strpbrk(header, "\r\n") == NULL && strpbrk(each->form.header, "\r\n") == NULL);
        assert(strlen(each->value) == strlen(each->placeholder));
    }
    finding_free(&finding);
    return 0;
}
