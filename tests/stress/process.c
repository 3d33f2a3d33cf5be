/* fork(), exit() and dlclose() while pools are busy. */
#include <libgen.h>
#include <stdio.h>

#include "stress.h"

typedef struct background_load {
    fj_pool *pool;
    atomic_bool is_finished;
} background_load;

static int use_pools(void *ctx)
{
    const background_load *load = ctx;
    fj_task task;
    return fj_submit(load->pool, &task, do_nothing, nullptr) != FJ_OK ||
           fj_join_for(&task, FJ_FOREVER) != FJ_OK || count_leaves_in_pool(load->pool, 7) != 128 ||
           sum_integers(1000, FJ_OPTS(.grain = 10)) != 500500;
}

static void *generate_load(void *ctx)
{
    background_load *load = ctx;
    while (!load->is_finished)
        EXPECT_OK(use_pools(load));
    return nullptr;
}

static int exit_process(void *)
{
    exit(0);
}

static int exit_under_load(void *ctx)
{
    for (int i = 0; i < 20; i++)
        fj_submit(nullptr, nullptr, use_pools, ctx);
    if (test_below(2))
        return exit_process(nullptr);
    fj_submit(((background_load *)ctx)->pool, nullptr, exit_process, nullptr);
    WAIT_UNTIL(false);
    return 1;
}

static int dlclose_under_load(void *ctx)
{
    char program[PATH_MAX], path[PATH_MAX];
    snprintf(program, sizeof program, "%s", program_invocation_name);
    snprintf(path, sizeof path, "%s/libstress-plugin.so", dirname(program));
    for (int i = 0; i < 3; i++)
        EXPECT_OK(run_plugin(path, 20));
    return exit_under_load(ctx);
}

/* The join returns whether the task was queued, stolen or done at fork(). */
static int join_in_child(void *task)
{
    int status = fj_join(task);
    return status != FJ_OK && status != FJ_ECANCELED;
}

SCENARIO(fork_exit_and_dlclose_under_load)
{
    static const fj_fn child_functions[] = {use_pools, exit_under_load, dlclose_under_load};
    if (!can_fork_under_load())
        test_skip("a fork() child of a busy process cannot run under qemu or a sanitizer");
    background_load load = {.pool = create_monitored_pool(get_random_config())};
    pthread_t load_thread = start_thread(generate_load, &load);
    for (size_t i = 0; i < COUNT_OF(child_functions); i++) {
        fj_sleep_ns(test_below(FJ_MS));
        EXPECT(run_in_child(child_functions[i], &load) == 0, "child %zu failed", i);
    }
    load.is_finished = true;
    join_thread(load_thread);
    for (int i = 0; i < 4; i++) {
        fj_task task;
        fj_fork(&task, do_nothing, nullptr);
        EXPECT(run_in_child(join_in_child, &task) == 0, "a join failed in the child");
        EXPECT_OK(fj_join(&task));
    }
    destroy_monitored_pool(load.pool);
}
