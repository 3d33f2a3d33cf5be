/* The arguments of an implementation, shared by libfj's cases and the C and C++ peers. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include <fj/array.h>

enum { BENCH_ARGS = 4 };

/* Sizes are in bytes, for one call's data. A case sets only the fields that it needs. */
typedef struct bench_job {
    size_t n;
    fj_type type; /* of `in` */
    const void *in;
    size_t in_size;
    fj_type in2_type;
    const void *in2; /* weights, groups, edges, the other vector */
    size_t in2_size;
    fj_type out_type; /* 0: results are compared as bytes */
    void *out;
    size_t out_size;

    /* Element (r, c) is at byte offset r * pitch + c * stride in `in`. All zero: one packed row. */
    size_t rows, columns;
    ptrdiff_t stride, pitch;

    int64_t args[BENCH_ARGS];      /* such as a count of bins */
    double float_args[BENCH_ARGS]; /* such as their range */
    void *ctx;                     /* other data; not sent to remote peers */

    /* Set by the harness. */
    size_t out_count;     /* elements of out_type */
    ptrdiff_t out_stride; /* bytes per element */
    unsigned threads;     /* libfj's parallelism, which peers should match */
    int64_t variant;      /* the implementation's parameter, such as a grain */
    size_t call_count;    /* for `check`: the calls since `prepare` */

    double self_timed_ns; /* with BENCH_SELF_TIMED, each call adds its time here */
} bench_job;

typedef void bench_fn(bench_job *job);

/* Defines a peer, which cases look up by `name`. */
#define PEER(name)                                                                                 \
    FJ_API bench_fn name;                                                                          \
    void name(bench_job *job)

#ifdef __cplusplus
/* Calls `body` with a zero of the element type: `[&](auto zero) { using T = decltype(zero); }`. */
template <typename Body> void with_type(fj_type type, Body body)
{
    switch (type) {
    case FJ_I8:
        return body(int8_t{});
    case FJ_U8:
        return body(uint8_t{});
    case FJ_I16:
        return body(int16_t{});
    case FJ_U16:
        return body(uint16_t{});
    case FJ_I32:
        return body(int32_t{});
    case FJ_U32:
        return body(uint32_t{});
    case FJ_I64:
        return body(int64_t{});
    case FJ_U64:
        return body(uint64_t{});
    case FJ_F32:
        return body(float{});
    case FJ_F64:
        return body(double{});
    case FJ_F16: /* no peer has 16-bit floating-point cases */
    case FJ_BF16:
        __builtin_trap();
    }
}
#endif

#endif
