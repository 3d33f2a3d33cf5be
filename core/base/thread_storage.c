/* A list of allocations for each thread, freed by a pthread key destructor. */
#include "core/base/thread_storage.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base/process_lock.h"

typedef struct allocation {
    struct allocation *next;
    void **pointer;
    max_align_t data[];
} allocation;

static pthread_key_t list_key;
static bool has_list_key;

static void free_allocations(void *head)
{
    for (allocation *node = head, *next; node; node = next) {
        next = node->next;
        *node->pointer = nullptr;
        free(node);
    }
}

static void create_list_key(void)
{
    has_list_key = pthread_key_create(&list_key, free_allocations) == 0;
}

void *fj_allocate_thread_storage(void **pointer, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    fj_initialize_process();
    pthread_once(&once, create_list_key);
    allocation *node = has_list_key ? calloc(1, sizeof *node + size) : nullptr;
    if (node) {
        node->next = pthread_getspecific(list_key);
        node->pointer = pointer;
        if (pthread_setspecific(list_key, node) == 0)
            *pointer = node->data;
        else
            free(node);
    }
    errno = saved_errno;
    return *pointer;
}
