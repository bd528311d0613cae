/* otelwrap-send: posts the OTLP/JSON on its standard input to the collector, for otelwrap. */
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "otel/exporter.h"
#include "otel/post.h"

enum {
    /* What OTLP advises for a request. */
    MOST_BYTES = 64 << 20
};

static void will_retry(const struct error *why)
{
    report(EXPORTER_WILL_RETRY ": %s", why->text);
}

int main(int argc, char **argv)
{
    struct error error;
    if (program_start(EXPORTER_PROGRAM, &error) < 0)
        return refuse(&error);
    if (argc > 1) {
        error_set(&error, "cannot take '%s': this is a part of otelwrap(1)", argv[1]);
        return refuse(&error);
    }
    /* otelwrap may have stopped listening. */
    signal(SIGPIPE, SIG_IGN);

    AUTO_TEXT struct text request = {0};
    if (read_all(STDIN_FILENO, MOST_BYTES, &request) < 0) {
        error_set_errno(&error, "cannot send the span");
        return refuse(&error);
    }
    AUTO_COLLECTOR struct collector collector;
    collector_read(&collector);
    return otlp_post(&collector, &request, will_retry, &error) < 0 ? refuse(&error) : 0;
}
