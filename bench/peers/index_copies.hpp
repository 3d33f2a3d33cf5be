/* Gather and scatter as loops, which do not check their 32-bit indices in `in2`. The including file
 * defines PARALLEL_FOR. A parallel scatter requires distinct indices. */
#include "job.h"

enum class copy_direction { gather, scatter };

template <copy_direction direction> static void copy_indexed(const auto *job)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        const auto *index = static_cast<const uint32_t *>(job->in2);
        const T *values = static_cast<const T *>(job->in);
        T *out = static_cast<T *>(job->out);
        size_t n = job->n;
        PARALLEL_FOR
        for (size_t i = 0; i < n; i++) {
            if constexpr (direction == copy_direction::gather)
                out[i] = values[index[i]];
            else
                out[index[i]] = values[i];
        }
    });
}
