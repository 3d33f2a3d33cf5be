/* The process lock, and the pthread_atfork() handlers that hold it across fork(). */
#include "core/base/process_lock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

uint32_t fj_fork_generation;

static pthread_mutex_t process_mutex = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;
static fj_fork_handlers *handler_list;

void fj_lock_process(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&process_mutex);
    holder_cancel_state = cancel_state;
}

void fj_unlock_process(void)
{
    int cancel_state = holder_cancel_state;
    pthread_mutex_unlock(&process_mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void fj_register_fork_handlers(fj_fork_handlers *handlers)
{
    fj_fork_handlers **link = &handler_list;
    while (*link && *link != handlers)
        link = &(*link)->next;
    *link = handlers;
}

static void run_before_fork(void)
{
    fj_lock_process();
    for (const fj_fork_handlers *handlers = handler_list; handlers; handlers = handlers->next)
        if (handlers->before_fork)
            handlers->before_fork();
}

static void run_after_fork_in_parent(void)
{
    for (const fj_fork_handlers *handlers = handler_list; handlers; handlers = handlers->next)
        if (handlers->after_fork_in_parent)
            handlers->after_fork_in_parent();
    fj_unlock_process();
}

static void run_after_fork_in_child(void)
{
    fj_fork_generation++;
    for (const fj_fork_handlers *handlers = handler_list; handlers; handlers = handlers->next)
        if (handlers->after_fork_in_child)
            handlers->after_fork_in_child();
    fj_unlock_process();
}

static void install_atfork_handlers(void)
{
    pthread_atfork(run_before_fork, run_after_fork_in_parent, run_after_fork_in_child);
}

/* Workers and thread-exit destructors outlive dlclose(), so the module that contains this code must
 * stay mapped. For the main program dlopen() fails, which is harmless. */
static void make_module_resident(void)
{
    Dl_info module;
    if (dladdr(&fj_fork_generation, &module) && module.dli_fname &&
        !dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror();
}

void fj_initialize_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool is_resident;
    pthread_once(&once, install_atfork_handlers);
    /* Outside pthread_once(): it takes the loader's lock, which a calling constructor holds. */
    if (!is_resident) {
        make_module_resident();
        is_resident = true;
    }
}
