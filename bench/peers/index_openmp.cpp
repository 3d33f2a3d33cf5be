/* The peers of index_serial.cpp as OpenMP loops. They do not check their indices. */
#define PARALLEL_FOR _Pragma("omp parallel for schedule(static)")
#include "index_copies.hpp"

PEER(gather)
{
    copy_indexed<copy_direction::gather>(job);
}

PEER(scatter)
{
    copy_indexed<copy_direction::scatter>(job);
}

/* Branch-free binary search (Khuong and Morin). The sorted array must not be empty. */
PEER(search_sorted)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        const T *queries = static_cast<const T *>(job->in);
        const T *sorted = static_cast<const T *>(job->in2);
        auto *index = static_cast<uint32_t *>(job->out);
        size_t sorted_count = job->args[0];
#pragma omp parallel for schedule(static)
        for (size_t i = 0; i < job->n; i++) {
            size_t base = 0;
            for (size_t count = sorted_count; count > 1; count -= count / 2)
                base += (sorted[base + count / 2] < queries[i]) * (count / 2);
            index[i] = base + (sorted[base] < queries[i]);
        }
    });
}
