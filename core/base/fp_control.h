/* A thread's floating-point control state: rounding mode, flush-to-zero and exception masks. */
#ifndef FJ_BASE_FP_CONTROL_H
#define FJ_BASE_FP_CONTROL_H

#include "core/base/macros.h"

typedef uint32_t fj_fp_control;

#if defined(__x86_64__)

/* MXCSR without its sticky flags in the low half, and the x87 control word in the high half. */
enum { FJ_MXCSR_CONTROL = 0xffc0, FJ_STANDARD_FP_CONTROL = 0x037f1f80 };

static inline fj_fp_control fj_get_fp_control(void)
{
    uint32_t mxcsr;
    uint16_t x87_control;
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mxcsr), "=m"(x87_control));
    return (mxcsr & FJ_MXCSR_CONTROL) | (uint32_t)x87_control << 16;
}

/* For fj_fork(), which seldom needs the value: masking it now would double the stall. */
static inline void fj_save_fp_control(uint32_t *saved)
{
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(*saved), "=m"(((char *)saved)[2]));
}

static inline fj_fp_control fj_decode_fp_control(uint32_t saved)
{
    return saved & (0xffff0000 | FJ_MXCSR_CONTROL);
}

static inline void fj_set_fp_control(fj_fp_control control)
{
    enum { X87_EXCEPTION_BITS = 0x3f };
    uint32_t mxcsr = (__builtin_ia32_stmxcsr() & ~FJ_MXCSR_CONTROL) | (control & FJ_MXCSR_CONTROL);
    uint16_t x87_control = control >> 16, x87_status;
    /* Unmasking an exception whose flag is set would raise SIGFPE at the next x87 instruction. */
    __asm__ volatile("fnstsw %0" : "=m"(x87_status));
    if (x87_status & ~x87_control & X87_EXCEPTION_BITS)
        __asm__ volatile("fnclex");
    __asm__ volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(mxcsr), "m"(x87_control) : "memory");
}

#elif defined(__aarch64__)

enum { FJ_STANDARD_FP_CONTROL = 0 };

static inline fj_fp_control fj_get_fp_control(void)
{
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return (fj_fp_control)fpcr;
}

static inline void fj_save_fp_control(uint32_t *saved)
{
    *saved = fj_get_fp_control();
}

static inline fj_fp_control fj_decode_fp_control(uint32_t saved)
{
    return saved;
}

static inline void fj_set_fp_control(fj_fp_control control)
{
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)control) : "memory");
}

#else
#error "libfj supports x86-64 and aarch64"
#endif

static inline bool fj_has_fp_control_changed(uint32_t saved)
{
    return fj_get_fp_control() != fj_decode_fp_control(saved);
}

/* Returns the previous state. Writing the register is slow, so an equal state is not written. */
static inline fj_fp_control fj_switch_fp_control(fj_fp_control requested)
{
    fj_fp_control previous = fj_get_fp_control();
    if (FJ_UNLIKELY(previous != requested))
        fj_set_fp_control(requested);
    return previous;
}

#endif
