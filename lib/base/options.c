#include "base/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/program.h"
#include "base/suggest.h"
#include "base/text.h"

/* What getopt_long returns for a long option, plus its place in the table. */
enum {
    LONG_BASE = 256,
    HELP_COLUMN = 29
};

static const struct option_spec standard[] = {
    {0, "help", NULL, "show this help", 'h'},
    {0, "version", NULL, "show the version", 0},
};

static size_t count_options(const struct usage *usage)
{
    size_t count = 0;
    while (usage->options != NULL && usage->options[count].name != NULL)
        count++;
    return count;
}

static const struct option_spec *option_at(const struct usage *usage, size_t own, size_t index)
{
    return index < own ? &usage->options[index] : &standard[index - own];
}

static int argument_kind(const struct option_spec *spec)
{
    if (spec->value == NULL)
        return no_argument;
    return *spec->value == '[' ? optional_argument : required_argument;
}

static void print_help(const struct usage *usage, size_t own)
{
    printf("Usage: %s %s\n%s\n\n", program_name(), usage->synopsis, usage->summary);
    for (size_t i = 0; i < own + COUNT_OF(standard); i++) {
        const struct option_spec *spec = option_at(usage, own, i);
        if (spec->help == NULL)
            continue;
        int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
        width += printf("--%s%s%s", spec->name, argument_kind(spec) == required_argument ? " " : "",
                        spec->value ? spec->value : "");
        printf("%*s%s\n", width < HELP_COLUMN - 2 ? HELP_COLUMN - width : 2, "", spec->help);
    }
    printf("\nSee %s(1).\n", program_name());
}

static int explain(const struct option *table, const char *word, int letter, struct error *error)
{
    const char *given = str_after(word, "--");
    if (given == NULL)
        return fail(error, "unknown option -%c; see --help", letter);
    AUTO_FREE char *name = str_copy_n(given, strcspn(given, "="));
    struct suggestion suggestion = {.word = name};
    for (; table->name != NULL; table++) {
        if (str_equal(table->name, name))
            return fail(error, "--%s takes no value", name);
        suggestion_offer(&suggestion, table->name);
    }
    if (suggestion.best != NULL)
        return fail(error, "unknown option --%s; did you mean --%s?", name, suggestion.best);
    return fail(error, "unknown option --%s; see --help", name);
}

static bool spelt_out(const char *word, const char *name)
{
    const char *rest = str_after(word + 2, name);
    return rest != NULL && (*rest == '\0' || *rest == '=');
}

int options_parse(const struct usage *usage, int argc, char **argv, void *context,
                  struct error *error)
{
    const size_t own = count_options(usage);
    const size_t count = own + COUNT_OF(standard);
    AUTO_FREE struct option *table = mem_alloc((count + 1) * sizeof(*table));
    AUTO_TEXT struct text letters = {0};
    text_add(&letters, usage->permute ? ":" : "+:");
    for (size_t i = 0; i < count; i++) {
        const struct option_spec *spec = option_at(usage, own, i);
        table[i] = (struct option){spec->name, argument_kind(spec), NULL, LONG_BASE + (int)i};
        if (spec->letter)
            text_add_n(&letters, (char[]){spec->letter, ':'}, spec->value ? 2 : 1);
    }

    optind = 0;
    for (int found; (found = getopt_long(argc, argv, letters.data, table, NULL)) != -1;) {
        const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];
        if (found == ':')
            return fail(error, "%s needs a value", word);
        if (found == '?')
            return explain(table, optopt > 0 && optopt < LONG_BASE ? "" : word, optopt, error);

        size_t index = found >= LONG_BASE ? (size_t)(found - LONG_BASE) : 0;
        while (found < LONG_BASE && option_at(usage, own, index)->letter != found)
            index++;
        const struct option_spec *spec = option_at(usage, own, index);
        if (found >= LONG_BASE && !spelt_out(word, spec->name))
            return explain(table, word, 0, error);
        if (index == own)
            print_help(usage, own);
        else if (index > own)
            printf("%s (cordon) %s\n", program_name(), PACKAGE_VERSION);
        if (index >= own)
            return 0;
        if (usage->handler(context, spec->id, optarg, error) < 0)
            return spec->letter == 'p' ? -1 : fail_prefix(error, "--%s", spec->name);
    }
    return optind;
}
