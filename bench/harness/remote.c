/* Client for remote peers: persistent child processes that time their own repetitions.
 *
 * A request is one line on the peer's stdin, then the bytes of `in` and `in2` if `has_inputs` is 1:
 *
 *     function call_count copy_count has_inputs thread_count n type in_size in2_type in2_size
 *     out_type out_size variant args[0..3] float_args[0..3]
 *
 * The response is a line with the nanoseconds that all the calls took, then the bytes of `out`; or
 * the line "-1" alone if the peer is not installed. */
#include "internal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct remote_peer {
    const char *runtime;
    const char *interpreter[2]; /* empty for a program */
    const char *file;
    pid_t pid;
    FILE *requests, *responses;
};

static remote_peer remotes[] = {
    {.runtime = "python",
     .interpreter = {BENCH_PYTHON, "-B"},
     .file = BENCH_SOURCES "/peers/python/peer_server.py"},
    {.runtime = "java", .interpreter = {"java", "-jar"}, .file = "java-peers.jar"},
    {.runtime = "rayon", .file = "rayon-peers"},
};

static remote_peer *find_runtime(const char *runtime)
{
    for (size_t i = 0; i < COUNT_OF(remotes); i++)
        if (strcmp(remotes[i].runtime, runtime) == 0)
            return &remotes[i];
    return nullptr;
}

bool is_remote_runtime(const char *runtime)
{
    return find_runtime(runtime) != nullptr;
}

static bool spawn_peer(remote_peer *peer)
{
    const char *path = peer->file[0] == '/' ? peer->file : bench_get_sibling_path(peer->file);
    const char *command[] = {peer->interpreter[0], peer->interpreter[1], path, nullptr};
    char **argv = (char **)(command[0] ? command : command + 2);
    int request_pipe[2], response_pipe[2];
    if (access(path, F_OK) != 0 || pipe2(request_pipe, O_CLOEXEC) != 0 ||
        pipe2(response_pipe, O_CLOEXEC) != 0)
        return false;
    /* Report a terminated peer by name instead of exiting on SIGPIPE. */
    signal(SIGPIPE, SIG_IGN);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, request_pipe[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, response_pipe[1], STDOUT_FILENO);
    int error = posix_spawnp(&peer->pid, argv[0], &actions, nullptr, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(request_pipe[0]);
    close(response_pipe[1]);
    peer->requests = fdopen(request_pipe[1], "w");
    peer->responses = fdopen(response_pipe[0], "r");
    return error == 0;
}

remote_peer *get_remote_peer(const char *runtime)
{
    remote_peer *peer = find_runtime(runtime);
    if (peer->pid == 0 && !spawn_peer(peer))
        peer->pid = -1;
    return peer->pid > 0 ? peer : nullptr;
}

static const char *get_type_name(fj_type type)
{
    return fj_type_name(type ? type : FJ_U8);
}

static void send_request(FILE *stream, const measurement *entry, size_t copy_count,
                         bool send_inputs)
{
    const bench_job *job = &entry->job;
    fprintf(stream, "%s %zu %zu %d %u %zu %s %zu %s %zu %s %zu %" PRId64, entry->function,
            entry->call_count, copy_count, send_inputs, job->threads, job->n,
            get_type_name(job->type), job->in_size, get_type_name(job->in2_type), job->in2_size,
            get_type_name(job->out_type), job->out_size, job->variant);
    for (size_t i = 0; i < BENCH_ARGS; i++)
        fprintf(stream, " %" PRId64, job->args[i]);
    for (size_t i = 0; i < BENCH_ARGS; i++)
        fprintf(stream, " %.17g", job->float_args[i]);
    fputc('\n', stream);
    if (send_inputs && job->in)
        fwrite(job->in, job->in_size, copy_count, stream);
    if (send_inputs && job->in2)
        fwrite(job->in2, job->in2_size, copy_count, stream);
    fflush(stream);
}

double run_remote_repetition(const measurement *entry, size_t copy_count, bool send_inputs)
{
    remote_peer *peer = entry->process;
    send_request(peer->requests, entry, copy_count, send_inputs);
    char line[64];
    if (!fgets(line, sizeof line, peer->responses))
        bench_fail("%s exited without a response", entry->label);
    double ns = strtod(line, nullptr);
    size_t size = entry->job.out_size * copy_count;
    if (ns >= 0 && size > 0 && fread(entry->job.out, 1, size, peer->responses) != size)
        bench_fail("%s exited before sending all of its output", entry->label);
    wait_until_asleep(peer->pid);
    return ns;
}
