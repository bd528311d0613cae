/* Whatever a client sends, each head that goes on is for its host, and has the same body. */
#include <assert.h>

#include "gateway/inspect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_head(const struct text *head, uint64_t body)
{
    struct http_request request;
    if (head->length > GREETING_SIZE)
        return;
    assert(http_parse_request(head->data, head->length, &request) == PARSE_DONE);
    assert(request.length == head->length && request.content_length == body);
    assert(str_equal(request.host.name, "a.test"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor stream = cursor_over(data, size);
    const uint64_t mode = cursor_be(&stream, 1);
    const struct authority host = {.name = "a.test", .port = mode & 1 ? 80 : 8080};
    struct inspector inspector = {&host, mode & 2 ? "X: y\r\n" : NULL, mode & 4, mode & 8};
    while (stream.left > 0) {
        AUTO_TEXT struct text head = {0};
        inspect_reply(&inspector, stream.next, stream.left);
        struct inspection result = inspect(&inspector, stream.next, stream.left, &head);
        if (result.reason != REASON_RULE || result.replaced + result.cleared == 0)
            break;
        assert(result.replaced <= stream.left);
        if (result.replaced > 0)
            check_head(&head, result.cleared);
        cursor_take(&stream, result.replaced + result.cleared);
    }
    return 0;
}
