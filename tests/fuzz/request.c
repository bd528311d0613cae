/*
 * A traced command's call: its number, its arguments, the memory that they point to, and the
 * program that it executes. This process stands for the command, in a directory of links.
 *
 * The input is two bytes for the call, three for each argument, and then the memory.
 */
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "trace/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    /* More than the longest path, and a whole number of pages. */
    MEMORY_SIZE = 64 << 10
};

static char scene[] = "/tmp/cordon-fuzz-XXXXXX";
static int scene_fd;
static int program;
/* Nothing can be read beyond it. */
static uint8_t *memory;
static VEC(int) calls;

static void remove_scene(void)
{
    struct error ignored;
    tree_remove(AT_FDCWD, scene, &ignored);
}

static void set_up(void)
{
    static const char *const links[][2] = {
        {"loop", "loop"}, {"here", "."}, {"d/up", "../here/d"}, {"l", "p"}, {"gone", "d/no/such"}};
    assert(mkdtemp(scene) != NULL && atexit(remove_scene) == 0);
    scene_fd = open(scene, O_RDONLY | O_DIRECTORY);
    program = openat(scene_fd, "p", O_WRONLY | O_CREAT, 0700);
    assert(program >= 0 && mkdirat(scene_fd, "d", 0700) == 0);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        assert(symlinkat(links[i][1], scene_fd, links[i][0]) == 0);
    memory = mmap(NULL, (size_t)2 * MEMORY_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(memory != MAP_FAILED && mprotect(memory, MEMORY_SIZE, PROT_READ | PROT_WRITE) == 0);

    struct traced_reply reply = {0};
    request_watch(&reply);
    for (int number = 0; number < CALL_LIMIT; number++) {
        if (reply.watched[number])
            vec_push(&calls, number);
    }
}

static uint64_t take_argument(struct cursor *input, const uint8_t *start)
{
    const uint64_t kind = cursor_le(input, 1) % 4;
    const uint64_t value = cursor_le(input, 2);
    const uint64_t choices[] = {(uintptr_t)start + value, (uint64_t)scene_fd, value, -value};
    return choices[kind];
}

static void check(const struct place *place)
{
    assert(*place->path == '/' && *place->directory == '/');
    vec_each (detour, &place->detours)
        assert(str_after(detour->name, detour->path) != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memory == NULL)
        set_up();
    struct seccomp_data call = {0};
    struct cursor input = cursor_over(data, size);
    const uint64_t choice = cursor_le(&input, 2);
    call.nr = choice < 256 ? calls.items[choice % calls.count] : (int16_t)choice;
    struct cursor arguments = cursor_slice(&input, 3 * COUNT_OF(call.args));
    if (input.overrun)
        return 0;

    const size_t length = MIN(input.left, MEMORY_SIZE);
    uint8_t *start = memcpy(memory + MEMORY_SIZE - length, input.next, length);
    assert(ftruncate(program, 0) == 0 && pwrite(program, start, length, 0) == (ssize_t)length);
    for (size_t i = 0; i < COUNT_OF(call.args); i++)
        call.args[i] = take_argument(&arguments, start);

    struct request *request = request_read(getpid(), &call);
    if (request == NULL)
        return 0;
    assert(request->uses.count > 0 || request->port != 0);
    assert(!request->moves || request->uses.count == 2);
    vec_each (use, &request->uses)
        check(&use->place);
    request_free(request);
    return 0;
}
