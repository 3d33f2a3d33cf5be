/* A stable counting sort of 16-byte records in OpenMP, with one histogram for each thread. */
#include <omp.h>

#include <utility>
#include <vector>

#include "sort_job.h"

namespace
{
struct record {
    uint32_t key, payload[3];
};

/* Leaves the start of each group in `offsets`. */
template <typename GetGroup>
void scatter_by_group(const bench_job *job, const record *input, record *output, uint32_t *offsets,
                      GetGroup get_group)
{
    size_t group_count = job->args[SORT_GROUP_COUNT], stride = group_count + 1024;
    std::vector<size_t> cursors(omp_get_max_threads() * stride);
#pragma omp parallel
    {
        size_t *local = &cursors[omp_get_thread_num() * stride];
#pragma omp for schedule(static)
        for (size_t i = 0; i < job->n; i++)
            local[get_group(i)]++;
#pragma omp single
        {
            size_t total = 0;
            for (size_t group = 0; group < group_count; group++) {
                offsets[group] = total;
                for (size_t entry = group; entry < cursors.size(); entry += stride)
                    total += std::exchange(cursors[entry], total);
            }
            offsets[group_count] = total;
        }
#pragma omp for schedule(static)
        for (size_t i = 0; i < job->n; i++)
            output[local[get_group(i)]++] = input[i];
    }
}
} // namespace

PEER(partition)
{
    const auto *groups = static_cast<const uint32_t *>(job->in);
    scatter_by_group(job, static_cast<const record *>(job->in2), static_cast<record *>(job->out),
                     get_partition_offsets(job), [=](size_t i) { return groups[i]; });
}

/* Reuses `scratch`. */
PEER(counting_sort_records)
{
    static std::vector<record> scratch;
    scratch.resize(job->n);
    std::vector<uint32_t> offsets(job->args[SORT_GROUP_COUNT] + 1);
    auto *records = static_cast<record *>(job->out);
    scatter_by_group(job, records, scratch.data(), offsets.data(),
                     [=](size_t i) { return records[i].key; });
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < job->n; i++)
        records[i] = scratch[i];
}
