/* Run-time dispatch of kernels by CPU tier and element type.
 *
 * A template defines `const struct NAME INSTANCE(NAME)`. Its driver writes
 * `FJ_KERNEL_TABLE(NAME, TYPES);` once, and looks up an instance with `FJ_KERNELS(NAME, type)`.
 * TYPES is a set from types.def, or a macro such as `#define TYPES(X, name) X(name, u8)`. An
 * instance that meson.build does not build fails to link. */
#ifndef FJ_COMMON_DISPATCH_H
#define FJ_COMMON_DISPATCH_H

#include <stdatomic.h>

#include "algos/common/types.h"
#include "core/base/macros.h"

typedef enum { FJ_TIER_BASELINE, FJ_TIER_AVX2, FJ_TIER_AVX512, FJ_TIER_COUNT } fj_tier;

extern const char *const fj_tier_names[FJ_TIER_COUNT];
extern _Atomic unsigned fj_current_tier; /* FJ_TIER_COUNT until the first dispatch */

/* The highest tier that is built, that this CPU has and that FJ_ISA allows. */
fj_tier fj_get_max_tier(void);

/* Makes later calls use `tier`, which must not exceed fj_get_max_tier(), and returns it. */
fj_tier fj_set_tier(fj_tier tier);

static inline fj_tier fj_get_tier(void)
{
    /* Relaxed: the tier publishes no data, and racing first calls store the same value. */
    unsigned tier = atomic_load_explicit(&fj_current_tier, memory_order_relaxed);
    return FJ_LIKELY(tier < FJ_TIER_COUNT) ? (fj_tier)tier : fj_set_tier(fj_get_max_tier());
}

#if FJ_BUILT_TIERS == 1
#define FJ_EACH_TIER_(prefix, stem) prefix stem##_baseline
#elif FJ_BUILT_TIERS == 2
#define FJ_EACH_TIER_(prefix, stem) prefix stem##_baseline, prefix stem##_avx2
#elif defined(FJ_EMULATE_AVX512)
/* This build omits the AVX2 kernels. */
#define FJ_EACH_TIER_(prefix, stem)                                                                \
    prefix stem##_baseline, prefix stem##_baseline, prefix stem##_avx512
#else
#define FJ_EACH_TIER_(prefix, stem) prefix stem##_baseline, prefix stem##_avx2, prefix stem##_avx512
#endif
#define FJ_DECLARE_INSTANCES_(name, suffix, ...)                                                   \
    extern name##_kernel_type FJ_EACH_TIER_(, name##_##suffix);
#define FJ_LIST_INSTANCES_(name, suffix, ...)                                                      \
    [FJ_TYPE_##suffix] = {FJ_EACH_TIER_(&, name##_##suffix)},

/* For several templates that define instances of one `struct tag`. */
#define FJ_NAMED_KERNEL_TABLE(tag, name, TYPES)                                                    \
    typedef const struct tag name##_kernel_type;                                                   \
    TYPES(FJ_DECLARE_INSTANCES_, name)                                                             \
    static const struct tag *const name##_table[FJ_TYPE_LIMIT][FJ_BUILT_TIERS] = {                 \
        TYPES(FJ_LIST_INSTANCES_, name)}

#define FJ_KERNEL_TABLE(name, TYPES) FJ_NAMED_KERNEL_TABLE(name, name, TYPES)

#define FJ_KERNELS(name, type) (name##_table[type][fj_get_tier()])

#endif
