/* Detects nesting that is about to overflow the thread's stack. */
#ifndef FJ_BASE_STACK_H
#define FJ_BASE_STACK_H

#include "core/base/macros.h"

/* A frame below this address calls fj_check_stack_bounds(). */
extern FJ_THREAD_LOCAL uintptr_t fj_stack_limit;

static inline uintptr_t fj_get_stack_address(void)
{
    return (uintptr_t)__builtin_dwarf_cfa();
}

static inline bool fj_is_stack_near_limit(void)
{
    return FJ_UNLIKELY(fj_get_stack_address() < fj_stack_limit);
}

[[gnu::cold]] int fj_check_stack_bounds(const char *function);

/* Returns FJ_ENOMEM, and sets fj_last_error(), if less than the reserve of the stack is left. */
static inline int fj_check_stack(const char *function)
{
    return fj_is_stack_near_limit() ? fj_check_stack_bounds(function) : 0;
}

#endif
