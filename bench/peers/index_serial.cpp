/* Indexed copies as plain loops, and the standard library's search and merge. In a search,
 * `in2` is sorted and has args[0] elements. */
#include <algorithm>

#define PARALLEL_FOR
#include "index_copies.hpp"

PEER(gather)
{
    copy_indexed<copy_direction::gather>(job);
}

PEER(scatter)
{
    copy_indexed<copy_direction::scatter>(job);
}

PEER(search_sorted)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        const T *queries = static_cast<const T *>(job->in);
        const T *sorted = static_cast<const T *>(job->in2), *end = sorted + job->args[0];
        auto *index = static_cast<uint32_t *>(job->out);
        for (size_t i = 0, n = job->n; i < n; i++)
            index[i] = std::lower_bound(sorted, end, queries[i]) - sorted;
    });
}

PEER(merge_sorted)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        const T *left = static_cast<const T *>(job->in), *right = static_cast<const T *>(job->in2);
        std::merge(left, left + job->n, right, right + job->n, static_cast<T *>(job->out));
    });
}
