/* Happens-before annotations, for a program built with ThreadSanitizer that links an uninstrumented
 * libfj. The weak symbols are null in every other program. */
#ifndef FJ_BASE_TSAN_H
#define FJ_BASE_TSAN_H

void fj_tsan_acquire(const void *address) __asm__("__tsan_acquire")
    __attribute__((weak, visibility("default")));
void fj_tsan_release(const void *address) __asm__("__tsan_release")
    __attribute__((weak, visibility("default")));

/* False in an instrumented libfj, so that the sanitizer checks the actual memory orderings. */
static inline bool fj_is_tsan_active(void)
{
    return !__has_feature(thread_sanitizer) && __builtin_expect(fj_tsan_acquire != nullptr, 0);
}

static inline void fj_annotate_release(const void *address)
{
    if (fj_is_tsan_active())
        fj_tsan_release(address);
}

static inline void fj_annotate_acquire(const void *address)
{
    if (fj_is_tsan_active())
        fj_tsan_acquire(address);
}

#endif
