/*
 * The least that a Firecracker snapshot can do, for the benchmark to compare with.
 *
 *     as process 1          loads the modules, and echoes one byte on each connection. With RUN on
 *                           the kernel's command line, it first executes that program of its disk
 *     ... save DIRECTORY    boots bare.json there, and saves it once it has echoed
 *     ... echo DIRECTORY    restores that, has a byte echoed, and kills the VMM
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

static void enter_disk(void)
{
    if (mount("devtmpfs", "/dev", "devtmpfs", 0, NULL) < 0 || mkdir("/disk", 0700) < 0 ||
        mount("/dev/vda", "/disk", "ext4", MS_RDONLY, NULL) < 0 || chroot("/disk") < 0)
        err(1, "disk");
}

static void execute(char *program)
{
    pid_t pid;
    int status;
    if (posix_spawn(&pid, program, NULL, NULL, (char *[]){program, NULL}, NULL) != 0 ||
        waitpid(pid, &status, 0) < 0 || status != 0)
        errx(1, "%s has failed", program);
}

static _Noreturn void be_guest(void)
{
    char *program = getenv("RUN");
    glob_t modules;
    glob("/modules/*", 0, NULL, &modules);
    for (size_t i = 0; i < modules.gl_pathc; i++)
        syscall(SYS_finit_module, open(modules.gl_pathv[i], O_RDONLY | O_CLOEXEC), "", 0);
    if (program != NULL)
        enter_disk();
    const struct sockaddr_vm own = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = 1};
    const int listener = socket(AF_VSOCK, SOCK_STREAM, 0);
    if (bind(listener, (const struct sockaddr *)&own, sizeof(own)) < 0 || listen(listener, 1) < 0)
        err(1, "vsock");
    puts("listening");
    fflush(stdout);
    for (char byte;;) {
        const int peer = accept(listener, NULL, NULL);
        if (read(peer, &byte, 1) != 1)
            warn("read");
        if (program != NULL)
            execute(program);
        if (write(peer, &byte, 1) != 1)
            warn("write");
    }
}

static int dial(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    while (connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        usleep(500);
    return fd;
}

static void expect(int fd, const char *words)
{
    char heard[4096] = "";
    for (size_t length = 0; strstr(heard, words) == NULL;) {
        const ssize_t count = read(fd, heard + length, sizeof(heard) - 1 - length);
        if (count <= 0)
            errx(1, "expected '%s', and got: %s", words, heard);
        length += (size_t)count;
    }
}

static void call(int api, const char *request, const char *body)
{
    dprintf(api, "%s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", request, strlen(body), body);
    expect(api, " 204 ");
}

static void echo(void)
{
    const int guest = dial("vsock");
    dprintf(guest, "CONNECT 1\n");
    expect(guest, "\n");
    dprintf(guest, "!");
    expect(guest, "!");
}

int main(int argc, char **argv)
{
    if (getpid() == 1)
        be_guest();
    const bool saves = argc > 1 && strcmp(argv[1], "save") == 0;
    int console[2];
    alarm(600);
    if (argc != 3 || chdir(argv[2]) < 0)
        errx(2, "usage: bare-snapshot save|echo DIRECTORY");
    unlink("api");
    unlink("vsock");
    if (pipe(console) < 0)
        err(1, "pipe");
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(console[1], STDOUT_FILENO);
        dup2(console[1], STDERR_FILENO);
        execlp("firecracker", "firecracker", "--level", "Error", "--api-sock", "api",
               saves ? "--config-file" : NULL, "bare.json", NULL);
        err(1, "firecracker");
    }
    close(console[1]);
    const int api = dial("api");
    if (saves)
        expect(console[0], "listening");
    else
        call(api, "PUT /snapshot/load",
             "{\"snapshot_path\":\"state\",\"resume_vm\":true,"
             "\"mem_backend\":{\"backend_type\":\"File\",\"backend_path\":\"memory\"}}");
    echo();
    if (saves) {
        call(api, "PATCH /vm", "{\"state\":\"Paused\"}");
        call(api, "PUT /snapshot/create",
             "{\"snapshot_path\":\"state\",\"mem_file_path\":\"memory\"}");
    }
    return 0;
}
