/* fj_reduce_with(), fj_sum_array_with() and fj_sum_with(): deterministic tree reductions over the
 * user's callbacks. Where the accumulators of all blocks fit a small array, leaves only fill it,
 * and the caller combines it in the shape of the tree. Otherwise they use the combining tree. */
#include <math.h>

#include "algos/common/arena.h"
#include "algos/common/range_check.h"
#include "algos/common/reducer.h"
#include "algos/common/tree_reduction.h"
#include "algos/simd/prefetch.h"

enum { MAX_BLOCK_ARRAY_SIZE = 8192, MAX_STACK_PARTIALS = 512 };

typedef struct user_reduction {
    fj_reducer reducer;
    void *ctx, *result;
    void (*store_result)(void *user, size_t tree, void *accumulator);
    size_t begin, end, block_length;
    fj_call *call;
    bool needs_guard; /* unwinding through the tree would leak accumulators or what they own */
} user_reduction;

/* ---- With the combining tree ---- */

/* The arguments of a callback, for fj_run_guarded(). */
typedef struct callback_args {
    const user_reduction *user;
    void *accumulator, *right;
} callback_args;

static int call_fold(size_t begin, size_t end, void *ctx)
{
    const callback_args *args = ctx;
    return args->user->reducer.fold(args->accumulator, begin, end, args->user->ctx);
}

static int call_combine(void *ctx)
{
    const callback_args *args = ctx;
    args->user->reducer.combine(args->accumulator, args->right, args->user->ctx);
    return FJ_OK;
}

static int call_release(void *ctx)
{
    const callback_args *args = ctx;
    fj_reducer_release(&args->user->reducer, args->accumulator, args->user->ctx);
    return FJ_OK;
}

static int release_guarded(const user_reduction *user, void *accumulator)
{
    return fj_run_guarded(call_release, &(callback_args){user, accumulator});
}

static inline int fold_blocks(const user_reduction *user, size_t first_block, size_t block_count,
                              void *accumulator)
{
    size_t begin = user->begin + first_block * user->block_length;
    size_t end = begin + FJ_MIN_OF(block_count * user->block_length, user->end - begin);
    if (user->needs_guard)
        return fj_run_guarded_range(begin, end, &(callback_args){user, accumulator}, call_fold);
    return user->reducer.fold(accumulator, begin, end, user->ctx);
}

static int reduce_block(void *ctx, size_t, size_t block, void *accumulator)
{
    const user_reduction *user = ctx;
    fj_reducer_init_accumulator(&user->reducer, accumulator);
    return fold_blocks(user, block, 1, accumulator);
}

static int append_blocks(void *ctx, size_t first_block, size_t block_count, void *accumulator,
                         bool is_first)
{
    const user_reduction *user = ctx;
    if (is_first)
        fj_reducer_init_accumulator(&user->reducer, accumulator);
    if (!user->reducer.block)
        return fold_blocks(user, first_block, block_count, accumulator);
    int status = FJ_OK;
    for (size_t i = 0; i < block_count && !status && !(status = fj_call_poll(user->call)); i++)
        status = fold_blocks(user, first_block + i, 1, accumulator);
    return status;
}

static int combine_unguarded(void *ctx, size_t, void *left, void *right)
{
    return call_combine(&(callback_args){ctx, left, right});
}

static int combine_guarded(void *ctx, size_t, void *left, void *right)
{
    int status = fj_run_guarded(call_combine, &(callback_args){ctx, left, right});
    int release_status = release_guarded(ctx, right);
    return status ? status : release_status;
}

static void destroy_accumulator(void *ctx, void *accumulator)
{
    release_guarded(ctx, accumulator);
}

static int run_combining_tree(user_reduction *user, fj_job *job)
{
    const fj_reducer *reducer = &user->reducer;
    bool is_any_order = user->call->flags & FJ_ANY_ORDER;
    user->needs_guard =
        reducer->release || reducer->size > FJ_MAX_INLINE_ACCUMULATOR_SIZE || is_any_order;
    fj_tree_reduction tree = {.tree_count = 1,
                              .block_count = job->end,
                              .accumulator_size = reducer->size,
                              .ctx = user,
                              .reduce_block = reduce_block,
                              .combine = user->needs_guard ? combine_guarded : combine_unguarded,
                              .finalize = user->store_result,
                              .destroy = reducer->release ? destroy_accumulator : nullptr,
                              .append_blocks = is_any_order ? append_blocks : nullptr,
                              .site = job->site,
                              .elements_per_block = user->block_length};
    return fj_run_tree_reduction(user->call, &tree);
}

/* ---- With an array of accumulators, which own nothing ---- */

typedef struct block_array {
    /* Padded, so that a copy of constant size replaces a libc call. */
    alignas(FJ_CACHE_LINE) char identity[FJ_MAX_INLINE_ACCUMULATOR_SIZE];
    user_reduction user;
    size_t stride;
    alignas(FJ_CACHE_LINE) char accumulators[MAX_BLOCK_ARRAY_SIZE];
} block_array;

static int fold_into_array(size_t first_block, size_t end_block, void *ctx)
{
    enum { VECTOR_SIZE = 16 };
    block_array *array = ctx;
    const user_reduction *user = &array->user;
    size_t begin = user->begin + first_block * user->block_length;
    int status = FJ_OK;
    for (size_t block = first_block; block < end_block && !status; block++) {
        char *accumulator = array->accumulators + block * array->stride;
        if (user->reducer.size <= VECTOR_SIZE)
            memcpy(accumulator, array->identity, VECTOR_SIZE);
        else if (user->reducer.size <= FJ_CACHE_LINE)
            memcpy(accumulator, array->identity, FJ_CACHE_LINE);
        else
            memcpy(accumulator, array->identity, array->stride);
        size_t end = begin + FJ_MIN_OF(user->block_length, user->end - begin);
        status = user->reducer.fold(accumulator, begin, end, user->ctx);
        begin = end;
    }
    return status;
}

[[gnu::noinline]] static int run_block_array(user_reduction *user, fj_job *job)
{
    block_array array;
    array.user = *user;
    array.stride = fj_round_up_to_cache_line(user->reducer.size);
    fj_reducer_init_accumulator(&user->reducer, array.identity);
    job->leaf = fold_into_array;
    job->ctx = &array;
    int status = fj_run(user->call, job);
    if (status)
        return status;
    size_t size = job->end * array.stride;
    for (size_t distance = array.stride; distance < size; distance *= 2)
        for (size_t left = 0; left + distance < size; left += 2 * distance)
            user->reducer.combine(array.accumulators + left, array.accumulators + left + distance,
                                  user->ctx);
    user->store_result(user, 0, array.accumulators);
    return FJ_OK;
}

/* The range must not be empty. */
static int run_user_reduction(user_reduction *user, uintptr_t site)
{
    const fj_reducer *reducer = &user->reducer;
    size_t length = user->end - user->begin;
    user->block_length = FJ_MIN_OF(fj_reducer_get_block_length(reducer, length), length);
    fj_job job = {.end = fj_div_up(length, user->block_length),
                  .site = site,
                  .elements_per_index = user->block_length};
    bool fits_array = !reducer->release && reducer->size <= FJ_MAX_INLINE_ACCUMULATOR_SIZE &&
                      job.end <= MAX_BLOCK_ARRAY_SIZE &&
                      job.end * fj_round_up_to_cache_line(reducer->size) <= MAX_BLOCK_ARRAY_SIZE;
    return fits_array ? run_block_array(user, &job) : run_combining_tree(user, &job);
}

/* ---- fj_reduce_with() ---- */

static void copy_result(void *ctx, size_t, void *accumulator)
{
    const user_reduction *user = ctx;
    memcpy(user->result, accumulator, user->reducer.size);
}

int fj_reduce_with(size_t begin, size_t end, const fj_reducer *reducer, void *ctx, void *result,
                   const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_reduce_with", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_range(&call, begin, end)) ||
        (status = fj_reducer_check(&call, reducer)))
        return status;
    if (FJ_UNLIKELY(!result))
        return fj_call_fail(&call, FJ_EINVAL, "result is NULL");
    if (begin == end) {
        if (result != reducer->identity)
            fj_reducer_init_accumulator(reducer, result);
        return FJ_OK;
    }
    user_reduction user = {.reducer = *reducer,
                           .ctx = ctx,
                           .result = result,
                           .store_result = copy_result,
                           .begin = begin,
                           .end = end,
                           .call = &call};
    return fj_call_end(&call, run_user_reduction(&user, (uintptr_t)reducer->fold));
}

/* ---- fj_sum_array_with() ---- */

typedef struct array_sum {
    int (*fold)(double *sums, size_t begin, size_t end, void *ctx);
    void *ctx;
    size_t sum_count;
} array_sum;

static double canonicalize_nan(double value)
{
    return isnan(value) ? NAN : value;
}

static int fold_sums(void *accumulator, size_t begin, size_t end, void *ctx)
{
    const array_sum *sum = ctx;
    return sum->fold(accumulator, begin, end, sum->ctx);
}

static void add_sums(void *restrict left, const void *restrict right, void *ctx)
{
    for (size_t i = 0, count = ((const array_sum *)ctx)->sum_count; i < count; i++)
        ((double *)left)[i] += ((const double *)right)[i];
}

static void store_sums(void *ctx, size_t, void *accumulator)
{
    const user_reduction *user = ctx;
    double *sums = user->result;
    if (user->call->flags & FJ_ACCUMULATE)
        add_sums(accumulator, sums, user->ctx);
    for (size_t i = 0, count = ((const array_sum *)user->ctx)->sum_count; i < count; i++)
        sums[i] = canonicalize_nan(((const double *)accumulator)[i]);
}

int fj_sum_array_with(size_t begin, size_t end,
                      int (*fold)(double *sums, size_t begin, size_t end, void *ctx), void *ctx,
                      double *sums, size_t sum_count, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_sum_array_with", opts, FJ_ANY_ORDER | FJ_ACCUMULATE);
    if (status || (status = fj_check_range(&call, begin, end)))
        return status;
    if (FJ_UNLIKELY(!fold || (!sums && sum_count != 0)))
        return fj_call_fail(&call, FJ_EINVAL, "%s is NULL", fold ? "sums" : "fold");
    if (FJ_UNLIKELY(sum_count > PTRDIFF_MAX / sizeof *sums))
        return fj_call_fail(&call, FJ_EINVAL, "sum_count (%zu) is outside [0, %zu]", sum_count,
                            PTRDIFF_MAX / sizeof *sums);
    if (begin == end) {
        if (sum_count != 0 && !(call.flags & FJ_ACCUMULATE))
            memset(sums, 0, sum_count * sizeof *sums);
        return FJ_OK;
    }
    user_reduction user = {.reducer = {.size = FJ_MAX_OF(sum_count, 1) * sizeof *sums,
                                       .fold = fold_sums,
                                       .combine = add_sums},
                           .ctx = &(array_sum){fold, ctx, sum_count},
                           .result = sums,
                           .store_result = store_sums,
                           .begin = begin,
                           .end = end,
                           .call = &call};
    return fj_call_end(&call, run_user_reduction(&user, (uintptr_t)fold));
}

/* ---- fj_sum_with(), whose partial sums always fit an array ---- */

typedef struct partial_sums {
    double (*partial)(size_t begin, size_t end, void *ctx);
    void *ctx;
    size_t begin, end, block_length;
    double *values; /* by block */
} partial_sums;

static int store_block_sums(size_t first_block, size_t end_block, void *ctx)
{
    const partial_sums sums = *(const partial_sums *)ctx;
    size_t begin = sums.begin + first_block * sums.block_length;
    for (size_t block = first_block; block < end_block; block++) {
        size_t end = begin + FJ_MIN_OF(sums.block_length, sums.end - begin);
        sums.values[block] = sums.partial(begin, end, sums.ctx);
        begin = end;
    }
    return FJ_OK;
}

/* With FJ_ANY_ORDER, a leaf makes one callback for all its blocks. */
static int store_leaf_sum(size_t first_block, size_t end_block, void *ctx)
{
    const partial_sums *sums = ctx;
    size_t begin = sums->begin + first_block * sums->block_length;
    size_t length = FJ_MIN_OF((end_block - first_block) * sums->block_length, sums->end - begin);
    memset(&sums->values[first_block], 0, (end_block - first_block) * sizeof(double));
    sums->values[first_block] = sums->partial(begin, begin + length, sums->ctx);
    return FJ_OK;
}

/* Adds the levels of the tree in place: three at a time where they are complete, else one. */
static double sum_pairwise(double *values, size_t count)
{
    for (; count % 8 == 0; count /= 8)
        for (size_t i = 0; i < count / 8; i++) {
            const double *v = &values[8 * i];
            values[i] = ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
        }
    for (; count > 1; count = (count + 1) / 2) {
        for (size_t i = 0; i < count / 2; i++)
            values[i] = values[2 * i] + values[2 * i + 1];
        if (count % 2)
            values[count / 2] = values[count - 1];
    }
    return values[0];
}

int fj_sum_with(size_t begin, size_t end, double (*partial)(size_t begin, size_t end, void *ctx),
                void *ctx, double *sum, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_sum_with", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_range(&call, begin, end)))
        return status;
    if (FJ_UNLIKELY(!partial || !sum))
        return fj_call_fail(&call, FJ_EINVAL, "%s is NULL", partial ? "sum" : "partial");
    if (begin == end) {
        *sum = 0;
        return FJ_OK;
    }
    size_t block_length =
        fj_reducer_get_block_length(&(fj_reducer){.size = sizeof *sum}, end - begin);
    size_t block_count = fj_div_up(end - begin, block_length);
    FJ_SMALL_BUFFER(buffer, MAX_STACK_PARTIALS * sizeof(double));
    double *values = fj_small_buffer_allocate(&buffer, block_count, sizeof(double));
    if (!values)
        return fj_call_end(&call, FJ_ENOMEM);
    fj_job job = {.end = block_count,
                  .leaf = call.flags & FJ_ANY_ORDER ? store_leaf_sum : store_block_sums,
                  .ctx = &(partial_sums){partial, ctx, begin, end, block_length, values},
                  .site = (uintptr_t)partial,
                  .elements_per_index = block_length};
    if ((status = fj_run(&call, &job)))
        return fj_call_end(&call, status);
    fj_prefetch_range(values, 0, block_count * sizeof(double), FJ_PREFETCH_L1);
    /* Adding the identity makes a sum of zeros +0.0. */
    *sum = canonicalize_nan(0.0 + sum_pairwise(values, block_count));
    return FJ_OK;
}
