#include "wasi/ending.h"

#include <string.h>

int ending_fail(struct ending *ending, int status)
{
    ending->outcome = OUTCOME_FAILURE;
    ending->status = status;
    return -1;
}

void ending_record(const struct ending *ending, uint64_t line)
{
    struct event event =
        line ? event_begin("instance") : event_begin_end(ending->outcome, ending->status);
    if (line != 0) {
        event_number(&event, "line", (int64_t)line);
        event_number(&event, "status", ending->status);
    }
    if (ending->cause != NULL)
        event_string(&event, "cause", ending->cause);
    event_end(&event);
}

/* A message is a line, then "Caused by:" and a line a cause, numbered if there are several. */
void error_from_message(struct error *error, const wasm_name_t *message, enum detail detail)
{
    AUTO_FREE char *whole = str_copy_n(message->data, message->size);
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, whole, '\n');
    AUTO_TEXT struct text text = {0};
    vec_each (item, &lines) {
        const char *line = str_trim(*item);
        if (*line == '\0' || str_equal(line, "Caused by:"))
            continue;
        const char *unnumbered = str_after(line + strspn(line, "0123456789"), ": ");
        if (detail == DETAIL_INNERMOST)
            text_truncate(&text, 0);
        text_addf(&text, "%s%s", text.length ? ": " : "", unnumbered ? unnumbered : line);
        if (detail == DETAIL_OUTERMOST)
            break;
    }
    error_set(error, "%s", text_string(&text));
}

int error_from_wasmtime(struct error *error, wasmtime_error_t *failure, enum detail detail)
{
    if (failure == NULL)
        return 0;
    wasm_name_t message;
    wasmtime_error_message(failure, &message);
    error_from_message(error, &message, detail);
    wasm_name_delete(&message);
    wasmtime_error_delete(failure);
    return -1;
}
