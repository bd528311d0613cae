/* Both ends of the channel over a socket pair, with several jobs at once; and the guest's disk. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "skip.h"
#undef fail

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "channel/client.h"
#include "channel/request.h"
#include "guest/agent.h"
#include "vm/disk.h"

struct fixture {
    struct client client;
    struct watch watch;
    pid_t agent;
};

static int start_agent(void **state)
{
    int ends[2];
    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    pid_t agent = fork();
    if (agent == 0) {
        struct error error;
        close(ends[0]);
        signal(SIGPIPE, SIG_DFL);
        const struct machine machine = {.stage = -1,
                                        .ledger = memfd_create("ledger", MFD_CLOEXEC),
                                        .proposals = memfd_create("proposals", MFD_CLOEXEC),
                                        .notifier = {-1, -1}};
        _exit(agent_serve(ends[1], &machine, &error) < 0);
    }
    close(ends[1]);
    struct fixture *fixture = mem_alloc(sizeof(*fixture));
    fixture->agent = agent;
    client_open(&fixture->client, ends[0]);
    *state = fixture;
    return 0;
}

static int stop_agent(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;
    int status = -1;
    client_close(&fixture->client);
    free(fixture->watch.fds.items);
    waitpid(fixture->agent, &status, 0);
    return status;
}

static struct job *shell(struct fixture *fixture, const char *script, int output)
{
    struct text request = {0};
    const char *const words[] = {"sh", "-c", script};
    request_add(&request, "action", "run");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        request_add(&request, "arg", words[i]);
    return client_start(&fixture->client, &request, (int[]){-1, dup(output), -1});
}

static void turn(struct fixture *fixture)
{
    struct error error;
    watch_clear(&fixture->watch);
    client_watch(&fixture->client, &fixture->watch);
    watch_wait(&fixture->watch, -1);
    assert_int_equal(client_step(&fixture->client, &fixture->watch, &error), 0);
    assert_false(fixture->client.channel.closed);
}

static void await(struct fixture *fixture, const struct job *job)
{
    while (!job_complete(job) || !job_flushed(job))
        turn(fixture);
}

static void twenty_jobs_at_once_keep_their_own_output_and_status(void **state)
{
    struct job *jobs[20];
    int outputs[COUNT_OF(jobs)];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        AUTO_FREE char *script = str_format("yes %02zu | head -c 600000; exit %zu", i, i);
        outputs[i] = memfd_create("output", MFD_CLOEXEC);
        jobs[i] = shell(*state, script, outputs[i]);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        await(*state, jobs[i]);
        assert_int_equal(jobs[i]->code, i);
        AUTO_TEXT struct text got = {0};
        AUTO_FREE char *line = str_format("%02zu\n", i);
        lseek(outputs[i], 0, SEEK_SET);
        assert_int_equal(read_all(outputs[i], 1 << 20, &got), 0);
        assert_int_equal(got.length, 600000);
        for (size_t at = 0; at < got.length; at += 3)
            assert_memory_equal(got.data + at, line, 3);
        close(outputs[i]);
    }
}

static void a_stalled_reader_holds_up_neither_signals_nor_other_jobs(void **state)
{
    int unread[2];
    assert_int_equal(pipe2(unread, O_CLOEXEC), 0);
    struct job *stalled = shell(*state, "exec yes", unread[1]);
    while (stalled->output[0].held + stalled->output[0].owed < FRAME_WINDOW)
        turn(*state);

    struct job *other = shell(*state, "exit 5", -1);
    await(*state, other);
    assert_int_equal(other->code, 5);

    job_signal(stalled, SIGTERM, true);
    while (!stalled->exited)
        turn(*state);
    close(unread[0]);
    close(unread[1]);
    await(*state, stalled);
    assert_int_equal(stalled->ending, ENDING_SIGNAL);
    assert_int_equal(stalled->code, SIGTERM);
}

static int count_frame(void *context, const struct frame *frame, struct error *error)
{
    (void)error;
    assert_memory_equal(frame->payload, "abc", 3);
    ++*(int *)context;
    return 0;
}

static void a_frame_cut_at_any_byte_waits_for_its_rest(void **state)
{
    (void)state;
    uint8_t bytes[FRAME_HEADER + 3] = {[FRAME_HEADER] = 'a', 'b', 'c'};
    frame_put_header(bytes, &(struct frame){FRAME_DATA, 1, 7, 0, 3});
    for (size_t length = 0; length <= sizeof(bytes); length++) {
        struct error error;
        struct cursor cursor = cursor_over(bytes, length);
        int frames = 0;
        assert_int_equal(frames_parse(&cursor, PARTY_AGENT, count_frame, &frames, &error), 0);
        assert_int_equal(frames, length == sizeof(bytes));
        assert_int_equal(cursor.left, length % sizeof(bytes));
    }
}

static void a_disk_of_any_size_is_sparse_and_passes_e2fsck(void **state)
{
    (void)state;
    if (access("/sbin/e2fsck", X_OK) < 0)
        SKIP("e2fsck is not installed");
    static const uint64_t mebibytes[] = {8, 129, 1024, 65536};
    for (size_t i = 0; i < COUNT_OF(mebibytes); i++) {
        struct error error;
        struct stat status;
        AUTO_CLOSE int disk = disk_make(mebibytes[i] << 20, &error);
        assert_int_equal(fstat(disk, &status), 0);
        assert_true(status.st_blocks * 512 < 512 * 1024);
        AUTO_FREE char *check =
            str_format("/sbin/e2fsck -fn /proc/%d/fd/%d >/dev/null 2>&1", getpid(), disk);
        assert_int_equal(system(check), 0); /* NOLINT(cert-env33-c): the line is ours. */
    }
}

#define with_agent(test) cmocka_unit_test_setup_teardown(test, start_agent, stop_agent)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_agent(twenty_jobs_at_once_keep_their_own_output_and_status),
        with_agent(a_stalled_reader_holds_up_neither_signals_nor_other_jobs),
        cmocka_unit_test(a_frame_cut_at_any_byte_waits_for_its_rest),
        cmocka_unit_test(a_disk_of_any_size_is_sparse_and_passes_e2fsck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
