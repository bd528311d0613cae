#include "pull/download.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "base/units.h"

#define ACCEPT                                                    \
    "Accept: application/vnd.oci.image.index.v1+json, "           \
    "application/vnd.oci.image.manifest.v1+json, "                \
    "application/vnd.docker.distribution.manifest.list.v2+json, " \
    "application/vnd.docker.distribution.manifest.v2+json"

enum {
    AT_ONCE = 4,
    /* Failures in a row that bring no new byte, and failures of any kind. */
    IDLE_FAILURES_MOST = 5,
    FAILURES_MOST = 100,
    REDIRECTS_MOST = 10,
    FIRST_WAIT_MS = 250,
    TURN_MS = 100,
    COMPLAINT_MOST = 16 << 10,
};

struct transfer {
    const struct download *download;
    bool is_begun;
    bool is_done;
    int fd;
    uint64_t received;
    struct digest_stream hash;

    /* Across requests. */
    char *redirect;
    unsigned redirects;
    unsigned failures;
    unsigned idle_failures;
    uint64_t furthest;
    uint64_t due_ms;
    /* It has had a new authorization, and no byte since. */
    bool was_challenged;

    /* Of the request under way. */
    CURL *curl;
    struct curl_slist *headers;
    unsigned generation;
    bool has_body;
    struct challenge challenge;
    struct text complaint;
    /* Why the body was turned down, if it was. */
    struct error *refusal;
};

void downloader_init(struct downloader *downloader, struct pull_session *session,
                     bool show_progress)
{
    *downloader = (struct downloader){session, curl_multi_init(), show_progress};
    if (downloader->multi == NULL)
        out_of_memory();
}

void downloader_free(struct downloader *downloader)
{
    curl_multi_cleanup(downloader->multi);
}

static int start_over(struct transfer *transfer)
{
    transfer->received = 0;
    transfer->hash = digest_stream_over(NULL);
    if (transfer->download->contents == NULL)
        return ftruncate(transfer->fd, 0);
    text_truncate(transfer->download->contents, 0);
    return 0;
}

static size_t on_header(char *bytes, size_t size, size_t count, void *context)
{
    static const char name[] = "www-authenticate:";
    struct transfer *transfer = context;
    struct cursor line = cursor_over(bytes, size * count);
    const uint8_t *start = cursor_take(&line, strlen(name));
    if (start != NULL && strncasecmp((const char *)start, name, strlen(name)) == 0)
        challenge_parse(line, &transfer->challenge);
    return size * count;
}

static int keep(struct transfer *transfer, long status, const char *bytes, size_t length,
                struct error *error)
{
    const struct download *download = transfer->download;
    /* A server may ignore the range. If it sends a wrong one, the digest shows that. */
    if (!transfer->has_body && status == 200 && transfer->received > 0 && start_over(transfer) < 0)
        return fail_errno(error, "cannot write");
    transfer->has_body = true;
    transfer->was_challenged = false;
    if (length > download->size - transfer->received)
        return fail(error, "it is larger than %" PRIu64 " bytes", download->size);
    if (download->contents != NULL)
        text_add_n(download->contents, bytes, length);
    else if (write_all(transfer->fd, bytes, length) < 0)
        return fail_errno(error, "cannot write");
    sha256_update(&transfer->hash.context, length, (const uint8_t *)bytes);
    transfer->received += length;
    return 0;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    const size_t length = size * count;
    long status = 0;
    struct error error;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200 && status != 206) {
        text_add_n(&transfer->complaint, bytes, length);
        return transfer->complaint.length <= COMPLAINT_MOST ? length : 0;
    }
    if (keep(transfer, status, bytes, length, &error) == 0)
        return length;
    if (transfer->refusal == NULL)
        transfer->refusal = memcpy(mem_alloc(sizeof(error)), &error, sizeof(error));
    return 0;
}

static void add_header(struct transfer *transfer, const char *line)
{
    transfer->headers = curl_slist_append(transfer->headers, line);
    if (transfer->headers == NULL)
        out_of_memory();
}

static int begin_request(struct downloader *downloader, struct transfer *transfer,
                         struct error *error)
{
    const struct pull_session *session = downloader->session;
    const struct download *download = transfer->download;
    if (!transfer->is_begun && download->contents == NULL &&
        (transfer->fd = openat(download->directory, download->file,
                               O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600)) < 0)
        return fail_errno(error, "cannot write %s", download->file);
    transfer->is_begun = true;
    /* A redirect serves once, as its signature may expire. */
    AUTO_FREE char *url =
        transfer->redirect ? transfer->redirect : pull_session_url(session, download->path);
    transfer->redirect = NULL;
    CURL *curl = transfer->curl = pull_session_open(session, url, error);
    if (curl == NULL)
        return -1;
    if (str_after(download->path, "manifests/"))
        add_header(transfer, ACCEPT);
    if (session->authorization != NULL && pull_session_owns(session, url))
        add_header(transfer, session->authorization);
    if (transfer->received > 0) {
        AUTO_FREE char *range = str_format("Range: bytes=%" PRIu64 "-", transfer->received);
        add_header(transfer, range);
    }
    transfer->generation = session->generation;
    transfer->has_body = false;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    const CURLMcode code = curl_multi_add_handle(downloader->multi, curl);
    return code == CURLM_OK ? 0 : fail(error, "%s", curl_multi_strerror(code));
}

static void end_request(struct downloader *downloader, struct transfer *transfer)
{
    if (transfer->curl != NULL)
        curl_multi_remove_handle(downloader->multi, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    challenge_free(&transfer->challenge);
    text_free(&transfer->complaint);
    free(transfer->refusal);
    transfer->curl = NULL;
    transfer->headers = NULL;
    transfer->refusal = NULL;
}

static int try_later(struct transfer *transfer, uint64_t wait_ms, struct error *error)
{
    if (transfer->received > transfer->furthest) {
        transfer->furthest = transfer->received;
        transfer->idle_failures = 0;
    }
    if (++transfer->idle_failures == IDLE_FAILURES_MOST || ++transfer->failures == FAILURES_MOST)
        return fail_advise(error, "gave up after %u tries", transfer->failures + 1);
    const uint64_t backoff_ms = (uint64_t)FIRST_WAIT_MS << (transfer->idle_failures - 1);
    transfer->due_ms = now_ms() + (wait_ms > backoff_ms ? wait_ms : backoff_ms);
    return 0;
}

static int complete(struct transfer *transfer, struct error *error)
{
    const struct digest found = digest_stream_result(&transfer->hash);
    transfer->is_done = true;
    if (digest_check(&transfer->download->digest, &found, error) < 0)
        return -1;
    return transfer->fd >= 0 && close(fd_take(&transfer->fd)) < 0
               ? fail_errno(error, "cannot write")
               : 0;
}

/* Decides what follows a request. Unless the transfer is done, its next one will be begun. */
static int conclude(struct pull_session *session, struct transfer *transfer, CURLcode code,
                    struct error *error)
{
    if (transfer->refusal != NULL)
        return fail(error, "%s", transfer->refusal->text);
    long status = 0;
    char *url = NULL, *redirect = NULL;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->curl, CURLINFO_EFFECTIVE_URL, &url);
    curl_easy_getinfo(transfer->curl, CURLINFO_REDIRECT_URL, &redirect);
    session->has_answered |= status != 0;
    if (pull_session_falls_back(session, code))
        return 0;
    if (transfer->complaint.length > COMPLAINT_MOST)
        code = CURLE_OK;
    if (redirect != NULL) {
        transfer->redirect = str_copy(redirect);
        return ++transfer->redirects <= REDIRECTS_MOST ? 0 : fail(error, "too many redirects");
    }
    transfer->redirects = 0;
    uint64_t wait_ms = 0;
    enum answer answer =
        pull_session_judge(session, transfer->curl, code, &transfer->complaint, &wait_ms, error);
    /* A line that breaks after the last byte leaves no range to ask for. */
    if (answer == ANSWER_GOOD ||
        (transfer->has_body && transfer->received == transfer->download->size))
        return complete(transfer, error);
    if (status == 401 && !transfer->was_challenged && url != NULL &&
        pull_session_owns(session, url)) {
        /* Another transfer may have renewed it meanwhile. */
        if (transfer->generation != session->generation)
            return 0;
        answer = pull_session_authorize(session, &transfer->challenge, &wait_ms, error);
        transfer->was_challenged = answer == ANSWER_GOOD;
    }
    return answer == ANSWER_GOOD   ? 0
           : answer == ANSWER_BUSY ? try_later(transfer, wait_ms, error)
                                   : -1;
}

static void show_progress(const struct transfer *transfers, size_t count)
{
    uint64_t received = 0, total = 0;
    size_t done = 0;
    bool waits = false;
    for (size_t i = 0; i < count; i++) {
        received += transfers[i].received;
        total += transfers[i].download->size;
        done += transfers[i].is_done;
        waits |= transfers[i].due_ms > now_ms();
    }
    const char *remark = waits ? ", waiting to try again" : "";
    if (transfers->download->contents != NULL)
        fprintf(stderr, "\r%s: asking the registry%s\033[K", program_name(), remark);
    else
        fprintf(stderr, "\r%s: %zu of %zu layers, %" PRIu64 " of %" PRIu64 " MiB%s\033[K",
                program_name(), done, count, received >> 20, total >> 20, remark);
}

/* Gives the number of requests that have ended, or -1. */
static int take_results(struct downloader *downloader, struct error *error)
{
    int ended = 0, left;
    for (const CURLMsg *message; (message = curl_multi_info_read(downloader->multi, &left));) {
        char *context = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);
        struct transfer *transfer = (void *)context;
        if (conclude(downloader->session, transfer, message->data.result, error) < 0)
            return *transfer->download->digest.hex
                       ? fail_prefix(error, "%.19s", strchr(transfer->download->path, '/') + 1)
                       : -1;
        end_request(downloader, transfer);
        ended++;
    }
    return ended;
}

static int run(struct downloader *downloader, struct transfer *transfers, size_t count,
               struct error *error)
{
    for (uint64_t progress_due = 0;;) {
        size_t active = 0;
        for (size_t i = 0; i < count && active < AT_ONCE; i++) {
            struct transfer *transfer = &transfers[i];
            active += !transfer->is_done;
            if (!transfer->is_done && transfer->curl == NULL && transfer->due_ms <= now_ms() &&
                begin_request(downloader, transfer, error) < 0)
                return -1;
        }
        if (active == 0)
            return 0;
        if (downloader->show_progress && now_ms() >= progress_due) {
            show_progress(transfers, count);
            progress_due = now_ms() + TURN_MS;
        }
        int running;
        CURLMcode code = curl_multi_perform(downloader->multi, &running);
        const int ended = code == CURLM_OK ? take_results(downloader, error) : 0;
        if (ended < 0)
            return -1;
        if (code == CURLM_OK && ended == 0)
            code = curl_multi_poll(downloader->multi, NULL, 0, TURN_MS, NULL);
        if (code != CURLM_OK)
            return fail(error, "%s", curl_multi_strerror(code));
    }
}

int download_all(struct downloader *downloader, const struct download *downloads, size_t count,
                 struct error *error)
{
    AUTO_FREE struct transfer *transfers = mem_resize(NULL, count + 1, sizeof(*transfers));
    for (size_t i = 0; i < count; i++)
        transfers[i] = (struct transfer){&downloads[i], .fd = -1, .hash = digest_stream_over(NULL)};
    const int result = run(downloader, transfers, count, error);
    for (size_t i = 0; i < count; i++) {
        end_request(downloader, &transfers[i]);
        cleanup_close(&transfers[i].fd);
        free(transfers[i].redirect);
    }
    if (downloader->show_progress)
        fputs("\r\033[K", stderr);
    return result;
}
