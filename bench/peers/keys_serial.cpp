/* Distinct keys with the standard library's hash table and sort. Keys must not be NaNs. */
#include <algorithm>
#include <unordered_map>
#include <vector>

#include "keys_job.h"

namespace
{
/* Folds each element's index into the state of its key. Returns the entries, sorted by key. */
template <typename T, typename State, typename Update>
std::vector<std::pair<T, State>> group_by_key(const bench_job *job, Update update)
{
    std::unordered_map<T, State> table;
    for (size_t i = 0; i < job->n; i++)
        update(table[static_cast<const T *>(job->in)[i]], i);
    std::vector<std::pair<T, State>> entries(table.begin(), table.end());
    std::ranges::sort(entries, {}, &std::pair<T, State>::first);
    return entries;
}

template <typename T> std::vector<T> sort_distinct_keys(const bench_job *job)
{
    const T *input = static_cast<const T *>(job->in);
    std::vector<T> keys(input, input + job->n);
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    return keys;
}

struct summary {
    double sum = 0, count = 0, min = __builtin_inf(), max = -__builtin_inf();
};
} // namespace

PEER(find_unique)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        std::ranges::copy(sort_distinct_keys<T>(job), static_cast<T *>(job->out));
    });
}

/* `out` holds the codes. */
PEER(factorize)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        auto *codes = static_cast<uint32_t *>(job->out);
        uint32_t code_count = 0;
        auto entries = group_by_key<T, uint32_t>(job, [&](uint32_t &code_plus_1, size_t i) {
            code_plus_1 = code_plus_1 ? code_plus_1 : ++code_count;
            codes[i] = code_plus_1 - 1;
        });
        std::vector<uint32_t> ranks(code_count);
        for (uint32_t rank = 0; rank < code_count; rank++)
            ranks[entries[rank].second - 1] = rank;
        for (size_t i = 0; i < job->n; i++)
            codes[i] = ranks[codes[i]];
    });
}

PEER(aggregate)
{
    with_type(job->type, [&](auto zero) {
        const auto *values = static_cast<const double *>(job->in2);
        auto entries = group_by_key<decltype(zero), summary>(job, [=](summary &group, size_t i) {
            group = {group.sum + values[i], group.count + 1, std::min(group.min, values[i]),
                     std::max(group.max, values[i])};
        });
        for (size_t rank = 0; rank < entries.size(); rank++) {
            const summary &group = entries[rank].second;
            get_result_column(job, COLUMN_SUM)[rank] = group.sum;
            get_result_column(job, COLUMN_MEAN)[rank] = group.sum / group.count;
            get_result_column(job, COLUMN_MIN)[rank] = group.min;
            get_result_column(job, COLUMN_MAX)[rank] = group.max;
        }
    });
}
