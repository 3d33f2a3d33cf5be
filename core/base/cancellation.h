/* Scoped suppression of pthread_cancel(), for code that calls a cancellation point (fopen, read,
 * fprintf) while it holds a lock or a resource. A pending request stays pending. */
#ifndef FJ_BASE_CANCELLATION_H
#define FJ_BASE_CANCELLATION_H

#include <pthread.h>

/* Returns the previous cancelability state. */
static inline int fj_disable_thread_cancellation(void)
{
    int previous_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_state);
    return previous_state;
}

static inline void fj_restore_thread_cancellation(const int *previous_state)
{
    pthread_setcancelstate(*previous_state, &(int){});
}

/* Disables cancellation until the end of the enclosing block. */
#define FJ_SCOPED_NO_CANCELLATION                                                                  \
    [[maybe_unused, gnu::cleanup(fj_restore_thread_cancellation)]] const int saved_cancel_state =  \
        fj_disable_thread_cancellation()

#endif
