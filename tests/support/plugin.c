/* A plug-in that can leave tasks queued in the common pool when it returns. */
#include <fj.h>

#include <stdatomic.h>

[[gnu::visibility("default")]] int plugin_run(int unjoined_task_count);

static int add_length(size_t begin, size_t end, void *total)
{
    *(atomic_size_t *)total += end - begin;
    return FJ_OK;
}

static int run_loop(void *)
{
    atomic_size_t total = 0;
    return fj_for_each(0, 1000, add_length, &total, FJ_OPTS(.grain = 1)) != FJ_OK || total != 1000;
}

int plugin_run(int unjoined_task_count)
{
    int status = run_loop(nullptr);
    for (int i = 0; i < unjoined_task_count && status == FJ_OK; i++)
        status = fj_submit(nullptr, nullptr, run_loop, nullptr);
    return status;
}
