#include "otel/conventions.h"

#include <sys/utsname.h>

#include "base/path.h"

static void add_pairs(json_object *attributes, const struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->keys.count; i++)
        attribute_string(attributes, pairs->keys.items[i], pairs->values.items[i]);
}

static void name_span(struct span *span, const struct labels *labels, const char *executable)
{
    span->kind = labels->tool ? SPAN_INTERNAL : SPAN_CLIENT;
    if (labels->name == NULL && labels->tool != NULL)
        span->name = str_format("execute_tool %s %s", labels->tool, executable);
    else
        span->name = str_copy(labels->name ? labels->name : executable);
}

void conventions_apply(struct span *span, const struct labels *labels,
                       const struct account *account, const char *program, pid_t pid)
{
    json_object *attributes = span->attributes;
    const char *executable = account->command ? account->command : path_base(program);
    name_span(span, labels, executable);
    attribute_string(attributes, "process.executable.name", executable);
    attribute_number(attributes, "process.pid", pid);
    attribute_number(attributes, "process.exit.code", account->status);
    span->failed = account->status != 0;
    if (span->failed) {
        AUTO_FREE char *status = str_format("%d", account->status);
        attribute_string(attributes, "error.type",
                         account->outcome == OUTCOME_EXIT ? status
                                                          : outcome_name(account->outcome));
    }
    if (labels->tool != NULL) {
        attribute_string(attributes, "gen_ai.operation.name", "execute_tool");
        attribute_string(attributes, "gen_ai.tool.name", labels->tool);
        attribute_string(attributes, "gen_ai.tool.type", "function");
    }
    if (labels->call_id != NULL)
        attribute_string(attributes, "gen_ai.tool.call.id", labels->call_id);
    add_pairs(attributes, &labels->attributes);
}

void conventions_set_resource(struct span *span, const struct pairs *given)
{
    attribute_string(span->resource, "service.name", "cordon");
    struct utsname host;
    if (uname(&host) == 0)
        attribute_string(span->resource, "host.name", host.nodename);
    add_pairs(span->resource, given);
}
