/* Serial sort and selection peers on the standard library. Inputs contain no NaNs. */
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

#include "sort_job.h"

namespace
{
/* Calls body(element) for each element of rows x columns, in row order. */
template <typename T, typename Body>
void for_each_element(const bench_job &view, const void *data, Body body)
{
    char *bytes = static_cast<char *>(const_cast<void *>(data));
    for (size_t row = 0; row < view.rows; row++)
        for (size_t column = 0; column < view.columns; column++)
            body(*reinterpret_cast<T *>(bytes + row * view.pitch + column * view.stride));
}

template <typename T> void gather(const bench_job &view, const void *data, std::vector<T> &output)
{
    output.resize(view.rows * view.columns);
    T *next = output.data();
    for_each_element<T>(view, data, [&](T value) { *next++ = value; });
}

template <typename T> void sort_view(const bench_job &view, void *data, std::vector<T> &scratch)
{
    bool packed = view.rows == 1 && view.stride == sizeof(T);
    if (!packed)
        gather(view, data, scratch);
    T *keys = packed ? static_cast<T *>(data) : scratch.data();
    std::sort(keys, keys + view.rows * view.columns);
    if (view.args[SORT_FLAGS] & FJ_DESCENDING)
        std::reverse(keys, keys + view.rows * view.columns);
    if (!packed)
        for_each_element<T>(view, data, [&](T &element) { element = *keys++; });
}

/* An order-preserving integer key and its original index. */
using entry = std::pair<uint64_t, size_t>;

template <typename T> uint64_t to_order_key(T key, bool descending)
{
    uint64_t bits;
    if constexpr (std::is_floating_point_v<T>) {
        double wide = key + 0.0;
        std::memcpy(&bits, &wide, sizeof bits);
        bits = wide < 0 ? ~bits : bits | 1ULL << 63;
    } else {
        bits = static_cast<uint64_t>(key) ^ static_cast<uint64_t>(std::is_signed_v<T>) << 63;
    }
    return descending ? ~bits : bits;
}

std::vector<entry> sort_entries(const bench_job &view, const void *data)
{
    std::vector<entry> entries;
    entries.reserve(view.n);
    with_type(view.type, [&](auto zero) {
        using T = decltype(zero);
        bool descending = view.args[SORT_FLAGS] & FJ_DESCENDING;
        for_each_element<T>(view, data, [&](T key) {
            entries.emplace_back(to_order_key(key, descending), entries.size());
        });
    });
    std::sort(entries.begin(), entries.end());
    return entries;
}

void write_index(const bench_job *job, const std::vector<entry> &entries)
{
    for (size_t i = 0; i < job->out_count; i++) {
        if (job->out_stride == sizeof(uint32_t))
            static_cast<uint32_t *>(job->out)[i] = entries[i].second;
        else
            static_cast<uint64_t *>(job->out)[i] = entries[i].second;
    }
}

void permute_elements(void *elements, size_t size, const std::vector<entry> &entries)
{
    char *bytes = static_cast<char *>(elements);
    std::vector<char> original(bytes, bytes + entries.size() * size);
    for (size_t i = 0; i < entries.size(); i++)
        std::memcpy(bytes + i * size, &original[entries[i].second * size], size);
}
} // namespace

PEER(sort)
{
    int64_t flags = job->args[SORT_FLAGS];
    bench_job segment = *job;
    size_t segment_count = 1;
    if (flags & FJ_PER_COLUMN) {
        std::swap(segment.rows, segment.columns);
        std::swap(segment.pitch, segment.stride);
    }
    if (flags & (FJ_PER_ROW | FJ_PER_COLUMN))
        std::swap(segment_count, segment.rows);
    with_type(job->type, [&](auto zero) {
        std::vector<decltype(zero)> scratch;
        for (size_t i = 0; i < segment_count; i++)
            sort_view(segment, static_cast<char *>(job->out) + i * segment.pitch, scratch);
    });
}

PEER(argsort)
{
    write_index(job, sort_entries(*job, job->in));
}

PEER(sort_pairs)
{
    std::vector<entry> entries = sort_entries(*job, job->out);
    permute_elements(job->out, job->stride, entries);
    permute_elements(get_pair_values(job), job->args[SORT_VALUE_SIZE], entries);
}

PEER(sort_records)
{
    permute_elements(job->out, job->stride, sort_entries(*job, job->out));
}

/* Requires packed keys. */
PEER(sort_segments)
{
    const auto *offsets = static_cast<const uint64_t *>(job->in2);
    with_type(job->type, [&](auto zero) {
        auto *keys = static_cast<decltype(zero) *>(job->out);
        for (int64_t i = 1; i <= job->args[SORT_GROUP_COUNT]; i++)
            std::sort(keys + offsets[i - 1], keys + offsets[i]);
    });
}

PEER(argsort_keys)
{
    const auto *minor_keys = static_cast<const uint32_t *>(job->in2);
    std::vector<entry> entries = sort_entries(*job, job->in);
    for (auto run = entries.begin(), end = run; run != entries.end(); run = end) {
        end =
            std::find_if(run, entries.end(), [&](entry next) { return next.first != run->first; });
        std::stable_sort(run, end, [&](entry a, entry b) {
            return minor_keys[a.second] < minor_keys[b.second];
        });
    }
    write_index(job, entries);
}

PEER(partition)
{
    size_t size = job->args[SORT_VALUE_SIZE], group_count = job->args[SORT_GROUP_COUNT];
    const auto *groups = static_cast<const uint32_t *>(job->in);
    uint32_t *offsets = get_partition_offsets(job);
    std::fill_n(offsets, group_count + 1, 0);
    for (size_t i = 0; i < job->n; i++)
        offsets[groups[i] + 1]++;
    std::exclusive_scan(offsets + 1, offsets + 1 + group_count, offsets + 1, 0U);
    for (size_t i = 0; i < job->n; i++)
        std::memcpy(static_cast<char *>(job->out) + offsets[groups[i] + 1]++ * size,
                    static_cast<const char *>(job->in2) + i * size, size);
}

PEER(qsort_records)
{
    qsort_r(job->out, job->n, job->stride, sort_compare_i32, nullptr);
}

PEER(top_k)
{
    std::vector<entry> best;
    size_t k = job->out_count, index = 0;
    best.reserve(k);
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        for_each_element<T>(*job, job->in, [&](T key) {
            entry next{to_order_key(key, true), index++};
            if (best.size() == k) {
                if (next.first >= best.front().first)
                    return;
                std::pop_heap(best.begin(), best.end());
                best.pop_back();
            }
            best.push_back(next);
            std::push_heap(best.begin(), best.end());
        });
    });
    std::sort(best.begin(), best.end());
    write_index(job, best);
}

PEER(quantiles)
{
    std::vector<double> values(job->n);
    double *next = values.data();
    with_type(job->type, [&](auto zero) {
        for_each_element<decltype(zero)>(*job, job->in, [&](auto value) { *next++ = value; });
    });
    auto unsorted = values.begin();
    for (size_t i = 0; i < job->out_count; i++) {
        double rank = static_cast<double>(job->n - 1) * get_quantile_probability(i, job->out_count);
        auto lower = values.begin() + static_cast<ptrdiff_t>(rank);
        std::nth_element(unsorted, lower, values.end());
        double upper = lower + 1 < values.end() ? *std::min_element(lower + 1, values.end()) : 0;
        static_cast<double *>(job->out)[i] = *lower + (upper - *lower) * std::fmod(rank, 1);
        unsorted = lower;
    }
}
