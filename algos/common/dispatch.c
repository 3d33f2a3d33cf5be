/* CPU feature detection, and the choice of a kernel tier. */
#include "algos/common/dispatch.h"

#include "core/engine.h"

const char *const fj_tier_names[FJ_TIER_COUNT] = {"baseline", "avx2", "avx512"};
_Atomic unsigned fj_current_tier = FJ_TIER_COUNT;

/* Checks every feature that algos/meson.build enables for a tier. A missing one need not trap:
 * without LZCNT, that instruction executes as BSR and returns other values. */
static fj_tier detect_cpu_tier(void)
{
#if FJ_BUILT_TIERS > 1
    /* Needed when the first call comes from a constructor. */
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("x86-64-v3"))
        return FJ_TIER_BASELINE;
#ifdef FJ_EMULATE_AVX512
    return FJ_TIER_AVX512;
#endif
    bool has_avx512 = __builtin_cpu_supports("x86-64-v4") && __builtin_cpu_supports("avx512vbmi") &&
                      __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("gfni") &&
                      __builtin_cpu_supports("avx512vpopcntdq");
    return has_avx512 ? FJ_TIER_AVX512 : FJ_TIER_AVX2;
#else
    return FJ_TIER_BASELINE;
#endif
}

fj_tier fj_get_max_tier(void)
{
    fj_tier allowed = fj_get_env_choice("FJ_ISA", fj_tier_names, FJ_TIER_COUNT, FJ_TIER_AVX512);
    fj_tier supported = detect_cpu_tier();
    return FJ_MIN_OF(allowed, supported);
}

fj_tier fj_set_tier(fj_tier tier)
{
    atomic_store_explicit(&fj_current_tier, tier, memory_order_relaxed);
    return tier;
}

const char *fj_isa(void)
{
    return fj_tier_names[fj_get_tier()];
}
