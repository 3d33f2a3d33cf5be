/* Highway's vqsort peers, on one thread. */
#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "sort_job.h"

namespace
{
const hwy::Sorter &get_sorter()
{
    static const hwy::Sorter restricted_sorter = [] {
#if HWY_ARCH_X86 && !defined(__AVX2__)
        hwy::DisableTargets(2 * HWY_AVX2 - 1);
#elif HWY_ARCH_X86 && !defined(__AVX512F__)
        hwy::DisableTargets(HWY_AVX2 - 1);
#endif
        return hwy::Sorter();
    }();
    return restricted_sorter;
}
} // namespace

/* vqsort does not support 8-bit keys, so no case uses it for them. */
PEER(sort)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        if constexpr (sizeof(T) > 1)
            get_sorter()(static_cast<T *>(job->out), job->n, hwy::SortAscending());
    });
}

/* Sorts a copy of 64-bit keys, and removes its duplicates in one pass. Reuses `keys`. */
PEER(find_unique)
{
    static std::vector<uint64_t> keys;
    const auto *input = static_cast<const uint64_t *>(job->in);
    keys.assign(input, input + job->n);
    get_sorter()(keys.data(), job->n, hwy::SortAscending());
    std::unique_copy(keys.begin(), keys.end(), static_cast<uint64_t *>(job->out));
}

/* Requires non-negative doubles, whose bit patterns have the same order. Reuses `pairs`. */
PEER(argsort)
{
    static std::vector<hwy::uint128_t> pairs;
    pairs.resize(job->n);
    for (size_t i = 0; i < job->n; i++) {
        pairs[i].lo = i;
        std::memcpy(&pairs[i].hi, static_cast<const double *>(job->in) + i, sizeof(double));
    }
    get_sorter()(pairs.data(), job->n, hwy::SortAscending());
    for (size_t i = 0; i < job->n; i++)
        static_cast<uint64_t *>(job->out)[i] = pairs[i].lo;
}

namespace
{
/* Not stable. Reuses `pairs`. */
template <typename Pair, typename T> void sort_as_pairs(bench_job *job)
{
    static std::vector<Pair> pairs;
    pairs.resize(job->n);
    T *keys = static_cast<T *>(job->out), *values = static_cast<T *>(get_pair_values(job));
    for (size_t i = 0; i < job->n; i++) {
        pairs[i].key = keys[i];
        pairs[i].value = values[i];
    }
    get_sorter()(pairs.data(), job->n, hwy::SortAscending());
    for (size_t i = 0; i < job->n; i++) {
        keys[i] = pairs[i].key;
        values[i] = pairs[i].value;
    }
}
} // namespace

PEER(sort_pairs)
{
    if (job->type == FJ_U32)
        sort_as_pairs<hwy::K32V32, uint32_t>(job);
    else
        sort_as_pairs<hwy::K64V64, uint64_t>(job);
}
