/* A batched histogram. Adjacent rows or columns are counted as one flattened table, in memory
 * order, so an image's channels take one pass and short rows share the overhead of a block. */
#include "algos/histogram/tables.h"

#include "algos/common/clear.h"
#include "algos/common/view.h"
#include "algos/histogram/accumulate/count.h"

enum {
    MAX_COLUMN_BATCH_BINS = 32 << 10, /* unless the batch would be narrower than a cache line */
    MAX_SERIAL_BATCH_LENGTH = 64 << 10,
    TABLE_INDEX_CAPACITY = FJ_MAX_BATCH_SIZE + FJ_BIN_BLOCK_LENGTH,
};

typedef struct batch_plan {
    const fj_call *call;
    const fj_bin_mapper *mapper;
    fj_array values;     /* transposed if necessary, so that the stride is the smaller step */
    const fj_mask *mask; /* of those values, or nullptr */
    bool is_per_column;
    size_t table_count, batch_size;
    const uint8_t *table_indices; /* for a full batch */
    uint64_t *counts;
    fj_outside *table_outside;
    fj_combinable total_outside;
} batch_plan;

static size_t choose_batch_size(const batch_plan *plan)
{
    size_t bin_count = plan->mapper->params.bin_count;
    size_t size = plan->is_per_column
                      ? FJ_MAX_OF(MAX_COLUMN_BATCH_BINS / bin_count,
                                  FJ_CACHE_LINE / fj_get_type_size(plan->values.type))
                      : FJ_BIN_BLOCK_LENGTH / FJ_MAX_OF(plan->values.columns, 1);
    size_t max_size = FJ_MIN_OF(FJ_MAX_BATCH_SIZE, FJ_MAX_BINS / bin_count);
    return FJ_MAX_OF(FJ_MIN_OF(FJ_MIN_OF(size, plan->table_count), max_size), 1);
}

/* A batch of several rows is at most one block long, so only column indices repeat. */
static void fill_table_indices(const batch_plan *plan, size_t batch_size, uint8_t *table_indices)
{
    size_t columns = plan->values.columns;
    if (!plan->is_per_column) {
        for (size_t table = 0; batch_size > 1 && table < batch_size; table++)
            memset(table_indices + table * columns, (int)table, columns);
        return;
    }
    size_t length = FJ_MIN_OF(batch_size + FJ_BIN_BLOCK_LENGTH, batch_size * plan->values.rows);
    for (size_t table = 0; table < batch_size; table++)
        table_indices[table] = (uint8_t)table;
    for (size_t filled = batch_size; filled < length; filled *= 2)
        memcpy(table_indices + filled, table_indices, FJ_MIN_OF(filled, length - filled));
}

static fj_array get_batch_view(const batch_plan *plan, size_t first_table, size_t table_count)
{
    fj_array view = plan->values;
    *(plan->is_per_column ? &view.columns : &view.rows) = table_count;
    ptrdiff_t table_stride = plan->is_per_column ? view.stride : view.pitch;
    if (fj_view_get_count(&view) != 0)
        view.data = (char *)view.data + (ptrdiff_t)first_table * table_stride;
    return fj_view_flatten(view);
}

static fj_mask get_batch_mask(const batch_plan *plan, size_t first_table, size_t table_count)
{
    fj_mask mask = *plan->mask;
    mask.first += first_table * (plan->is_per_column ? mask.column_step : mask.row_step);
    if (plan->is_per_column)
        mask.columns = table_count;
    return mask;
}

static int count_batch(fj_call *call, const batch_plan *plan, size_t batch, fj_outside *total)
{
    size_t first_table = batch * plan->batch_size, bin_count = plan->mapper->params.bin_count;
    size_t table_count = FJ_MIN_OF(plan->table_count - first_table, plan->batch_size);
    fj_array values = get_batch_view(plan, first_table, table_count);
    fj_outside *table_outside = plan->table_outside ? plan->table_outside + first_table : nullptr;
    if (table_outside && !(call->flags & FJ_ACCUMULATE))
        memset(table_outside, 0, table_count * sizeof *table_outside);
    fj_bin_source source = {.x_mapper = plan->mapper,
                            .x = &values,
                            .length = fj_view_get_count(&values),
                            .bin_count = (uint32_t)(table_count * bin_count),
                            .clamps = call->flags & FJ_CLAMP,
                            .table_count = (uint32_t)table_count,
                            .table_period = plan->is_per_column ? table_count : FJ_BIN_BLOCK_LENGTH,
                            .table_indices = plan->table_indices,
                            .table_outside = table_count > 1 ? table_outside : nullptr};
    fj_mask mask;
    if (plan->mask) {
        mask = get_batch_mask(plan, first_table, table_count);
        source.mask = &mask;
    }
    if (call->opts->progress)
        source.progress = fj_slice_progress(
            (fj_progress_range){}, (double)first_table / (double)plan->table_count,
            (double)(first_table + table_count) / (double)plan->table_count);
    uint8_t last_batch_indices[TABLE_INDEX_CAPACITY];
    if (plan->is_per_column && table_count < plan->batch_size) {
        fill_table_indices(plan, table_count, last_batch_indices);
        source.table_indices = last_batch_indices;
    }
    int status = fj_count_bins(call, &source, plan->counts + first_table * bin_count);
    if (table_outside && table_count == 1)
        fj_add_outside(table_outside, &source.outside);
    fj_add_outside(total, &source.outside);
    return status;
}

static int count_batch_range(fj_call *call, const batch_plan *plan, size_t begin, size_t end,
                             fj_outside *total)
{
    int status = FJ_OK;
    for (size_t batch = begin; batch < end && !status; batch++)
        status = count_batch(call, plan, batch, total);
    return status;
}

static int count_batches_serial(size_t begin, size_t end, void *ctx)
{
    const batch_plan *plan = ctx;
    fj_serial_call storage;
    return count_batch_range(fj_begin_serial_call(&storage, plan->call), plan, begin, end,
                             fj_combinable_get_local(&plan->total_outside));
}

static void merge_outside(void *total, const void *counts)
{
    fj_add_outside(total, counts);
}

/* Parallelizes within each batch if the batches are long and either few or large, and otherwise
 * across batches. */
static int count_batches(fj_call *call, batch_plan *plan, fj_outside *total)
{
    size_t batch_count = fj_div_up(plan->table_count, plan->batch_size);
    size_t batch_bins = plan->batch_size * plan->mapper->params.bin_count;
    size_t batch_length = fj_view_get_count(&plan->values) / plan->table_count * plan->batch_size;
    fj_job job = {.end = batch_count,
                  .leaf = count_batches_serial,
                  .ctx = plan,
                  .elements_per_index = batch_length + batch_bins / 4,
                  .cost_ns = 0.5F};
    job.thread_count = fj_get_useful_thread_count(call, &job);
    if (batch_length > MAX_SERIAL_BATCH_LENGTH &&
        (batch_bins > FJ_MAX_PRIVATIZED_BINS || batch_count < 4 * (size_t)job.thread_count))
        return count_batch_range(call, plan, 0, batch_count, total);

    FJ_SMALL_BUFFER(buffer, 16 * FJ_CACHE_LINE);
    fj_combinable_init_or_serialize(&plan->total_outside, &buffer, call, &job, &(fj_outside){},
                                    sizeof(fj_outside));
    int status = fj_run(call, &job);
    fj_combinable_merge(&plan->total_outside, total, merge_outside);
    return status;
}

int fj_count_tables(fj_call *call, const fj_bin_mapper *mapper, fj_array values,
                    const fj_mask *mask, uint64_t *counts, fj_outside *table_outside,
                    fj_outside *total_outside)
{
    bool is_column_major =
        values.rows > 1 &&
        (values.columns == 1 || fj_get_magnitude(values.pitch) < fj_get_magnitude(values.stride));
    fj_mask transposed_mask;
    if (mask && is_column_major) {
        transposed_mask = fj_transpose_mask(*mask, &values);
        mask = &transposed_mask;
    }
    uint8_t table_indices[TABLE_INDEX_CAPACITY];
    batch_plan plan = {.call = call,
                       .mapper = mapper,
                       .values = is_column_major ? fj_view_transpose(values) : values,
                       .mask = mask,
                       .is_per_column = ((call->flags & FJ_PER_COLUMN) != 0) != is_column_major,
                       .table_count = call->flags & FJ_PER_COLUMN ? values.columns : values.rows,
                       .table_indices = table_indices,
                       .counts = counts,
                       .table_outside = table_outside};
    if (plan.table_count == 0)
        return FJ_OK;
    plan.batch_size = choose_batch_size(&plan);
    fill_table_indices(&plan, plan.batch_size, table_indices);
    return plan.batch_size == plan.table_count ? count_batch(call, &plan, 0, total_outside)
                                               : count_batches(call, &plan, total_outside);
}

/* Counts `count` indices that are `step` apart. */
static inline void count_short_table(const uint32_t *indices, size_t count, size_t step,
                                     uint64_t *counts)
{
    enum { UNROLL = 4, MIN_UNROLLED_COUNT = 32 };
    size_t i = 0;
    for (; count >= MIN_UNROLLED_COUNT && i + UNROLL <= count; i += UNROLL)
        for (size_t k = 0; k < UNROLL; k++)
            counts[indices[(i + k) * step]]++;
    for (; i < count; i++)
        counts[indices[i * step]]++;
}

int fj_count_short_tables(fj_call *call, const fj_bin_mapper *mapper, const fj_array *values,
                          uint64_t *counts, fj_outside *table_outside, fj_outside *total_outside)
{
    fj_array flat = fj_view_flatten(*values);
    size_t count = fj_view_get_count(&flat), table_count = 1, length = count;
    size_t table_step = 0, step = 1; /* in indices */
    if (call->flags & FJ_PER_ROW) {
        table_count = values->rows;
        length = table_step = values->columns;
    } else if (call->flags & FJ_PER_COLUMN) {
        table_count = step = values->columns;
        length = values->rows;
        table_step = 1;
    }
    uint32_t bin_count = mapper->params.bin_count;
    fj_index_block block;
    bool has_sentinel = fj_compute_bin_indices(mapper, &flat, 0, count, block.indices);
    if (!(call->flags & FJ_ACCUMULATE)) {
        int status = fj_clear_table(call, counts, table_count * bin_count * sizeof *counts,
                                    (fj_progress_range){});
        if (status)
            return status;
        for (size_t table = 0; table_outside && table < table_count; table++)
            table_outside[table] = (fj_outside){};
    }
    for (size_t table = 0; table < table_count; table++, counts += bin_count) {
        const uint32_t *indices = block.indices + table * table_step;
        if (FJ_LIKELY(!has_sentinel)) {
            count_short_table(indices, length, step, counts);
            continue;
        }
        fj_outside outside = {};
        for (size_t i = 0; i < length; i++)
            fj_add_to_bin(counts, bin_count, call->flags & FJ_CLAMP, &outside, indices[i * step],
                          1);
        fj_add_outside(total_outside, &outside);
        if (table_outside)
            fj_add_outside(&table_outside[table], &outside);
    }
    return FJ_OK;
}
