/* A policy's text, and the files of git's and of other tools that lib/policy reads. */
#include <stdlib.h>

#include "base/glob.h"
#include "git/elsewhere.h"
#include "git/index.h"
#include "git/layout.h"
#include "plan/plan.h"
#include "policy/syntax.h"
#include "policy/values.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Checks the value, but follows no include. */
static int on_rule(void *context, struct rule *rule, struct error *error)
{
    static const struct source source = {"fuzzed"};
    (void)context;
    rule->source = &source;
    int result = value_check(rule, error);
    free(rule->value);
    free(rule->with_comment);
    return result;
}

static void on_setting(void *context, const struct git_setting *setting)
{
    text_add(context, setting->value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT struct text input = {0};
    AUTO_TEXT struct text output = {0};
    struct error error;
    unsigned line;
    text_add_n(&input, data, size);
    if (syntax_parse(input.data, size, on_rule, NULL, &line, &error) < 0)
        text_add_printable(&output, error.text);
    git_config_each(input.data, on_setting, &output);
    AUTO_STRLIST struct strlist lenders = {0};
    git_alternates_parse(input.data, &lenders);
    glob_relate(input.data, "/a/b/.c");
    git_index_query(data, size, 20, (struct git_query[]){{"a"}, {"a/b"}, {".env"}}, 3);
    return 0;
}
