/* fj_scan(), fj_scan_from() and fj_scan_segments(): argument checks, and the selection of kernels.
 */
#include <fj/mpi_support.h>
#include <fj/scan.h>

#include "algos/common/block_io.h"
#include "algos/common/dispatch.h"
#include "algos/common/ops.h"
#include "algos/common/overlap.h"
#include "algos/scan/plan.h"

#define EXACT_TYPES(X, name) FJ_UNSIGNED_TYPES(X, name) FJ_FLOAT_TYPES(X, name)
FJ_NAMED_KERNEL_TABLE(fj_scan_kernels, fj_exact_scan, EXACT_TYPES);
FJ_NAMED_KERNEL_TABLE(fj_scan_kernels, fj_float_sum_scan, FJ_FLOAT_TYPES);
FJ_NAMED_KERNEL_TABLE(fj_scan_kernels, fj_float_product_scan, FJ_FLOAT_TYPES);

enum {
    SEGMENT_FLAGS = FJ_PER_ROW | FJ_PER_COLUMN,
    SCAN_FLAGS = FJ_ANY_ORDER | FJ_SKIP_NAN | FJ_WRAP | FJ_EXCLUSIVE
};

static bool is_arithmetic(fj_op op)
{
    return op == FJ_SUM || op == FJ_PRODUCT;
}

static int check_types(fj_call *call, fj_op op, fj_type in_type, fj_type out_type)
{
    int status = fj_check_op(call, op, FJ_IN_SCAN, "in", in_type);
    if (status || (status = fj_check_op(call, op, FJ_IN_SCAN, "out", out_type)))
        return status;
    if (fj_type_is_float(in_type) && !fj_type_is_float(out_type))
        return fj_call_fail(call, FJ_EINVAL,
                            "out has type %s, but must have a floating-point type, as in does (%s)",
                            fj_type_name(out_type), fj_type_name(in_type));
    return FJ_OK;
}

/* Reshapes a 1-D `out` to the shape of `in`, plus the totals of an exclusive scan, if its length
 * allows. */
static fj_array reshape_output(fj_array out, const fj_array *in, unsigned flags)
{
    size_t rows = in->rows, columns = in->columns;
    if (out.rows != 1)
        return out;
    if ((flags & FJ_EXCLUSIVE) && out.columns != rows * columns)
        ++*(flags & FJ_PER_ROW ? &columns : &rows);
    if (out.columns == rows * columns) {
        out.pitch = (ptrdiff_t)(columns * (size_t)out.stride);
        out.rows = rows;
        out.columns = columns;
    }
    return out;
}

static int plan_segments(fj_scan_plan *plan, const fj_array *in, const fj_array *out)
{
    fj_call *call = plan->call;
    bool is_segmented = call->flags & SEGMENT_FLAGS, is_exclusive = call->flags & FJ_EXCLUSIVE;
    size_t in_length = fj_view_get_count(in), out_length = fj_view_get_count(out);
    plan->in = *in;
    plan->out = *out;
    plan->segment_count = 1;
    if (is_segmented) {
        plan->out = reshape_output(*out, in, call->flags);
        if (call->flags & FJ_PER_COLUMN) {
            plan->in = fj_view_transpose(plan->in);
            plan->out = fj_view_transpose(plan->out);
        }
        plan->segment_count = plan->in.rows;
        in_length = plan->in.columns;
        out_length = plan->out.columns;
    } else if (in->rows != 1 || out->rows != 1) {
        plan->in = fj_view_flatten(*in);
        plan->out = fj_view_flatten(*out);
    }
    bool lengths_match = out_length == in_length || (is_exclusive && out_length == in_length + 1);
    if (!is_segmented && !lengths_match)
        return fj_call_fail(call, FJ_EINVAL,
                            "out has %zu elements, but must have %zu, as in does%s", out_length,
                            in_length, is_exclusive ? ", or one more" : "");
    if (is_segmented && (!lengths_match || plan->out.rows != plan->segment_count))
        return fj_call_fail(call, FJ_EINVAL, "out is %zu x %zu, but must be %zu x %zu, as in is%s",
                            out->rows, out->columns, in->rows, in->columns,
                            is_exclusive ? ", or one longer in the scanned dimension" : "");
    /* An exclusive scan without totals ignores its last input, which therefore cannot overflow. */
    plan->segment_length = out_length - (is_exclusive && out_length != 0);
    return FJ_OK;
}

/* Whether each input occupies the same bytes as its output. */
static bool is_in_place(const fj_scan_plan *plan)
{
    const fj_array *in = &plan->in, *out = &plan->out;
    return in->data == out->data && fj_get_type_size(in->type) == fj_get_type_size(out->type) &&
           in->rows == out->rows && (in->columns == 1 || in->stride == out->stride) &&
           (in->rows == 1 || in->pitch == out->pitch) &&
           (in->rows == plan->segment_count || in->columns == out->columns);
}

/* Begins plan->call, checks the arguments and plans the segments. */
static inline int begin_scan(fj_scan_plan *plan, const char *name, const fj_array *in, fj_op op,
                             const fj_array *out, const fj_opts *opts, bool has_offsets)
{
    fj_call *call = plan->call;
    int status = fj_call_begin(call, name, opts, SCAN_FLAGS | (has_offsets ? 0 : SEGMENT_FLAGS));
    if (status || (status = fj_view_check(call, "in", in, FJ_INPUT)) ||
        (status = fj_view_check(call, "out", out, FJ_OUTPUT)) ||
        (status = check_types(call, op, in->type, out->type)) ||
        (has_offsets && (status = fj_check_equal_counts(call, "out", out, "in", in))) ||
        (status = plan_segments(plan, in, out)))
        return status;
    plan->is_in_place = is_in_place(plan);
    return plan->is_in_place ? FJ_OK : fj_check_no_overlap(call, "out", out, "in", in);
}

int fj_check_scan_(const char *function, fj_array in, fj_op op, fj_array out, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    return begin_scan(&(fj_scan_plan){.call = &call}, function, &in, op, &out, opts, false);
}

/* `out_type` if the kernels can compute in it, and otherwise a 64-bit type. */
static fj_type select_working_type(fj_scan_mode mode, fj_type in_type, fj_type out_type)
{
    if (in_type == out_type && fj_get_kernel_type(out_type) == out_type)
        return out_type;
    if (fj_type_is_float(out_type))
        return FJ_F64;
    size_t in_size = fj_get_type_size(in_type), out_size = fj_get_type_size(out_type);
    bool contains_in_range = out_size > in_size && (fj_type_is_signed_integer(out_type) ||
                                                    !fj_type_is_signed_integer(in_type));
    bool allows_mixed_signs = is_arithmetic(mode.op) || fj_scan_is_modular(mode);
    if (contains_in_range || (out_size >= in_size && allows_mixed_signs))
        return out_type;
    return in_type == FJ_U64 && !is_arithmetic(mode.op) ? FJ_U64 : FJ_I64;
}

static void select_kernels(fj_scan_plan *plan, fj_op op)
{
    unsigned flags = plan->call->flags;
    plan->mode = (fj_scan_mode){.op = op,
                                .is_exclusive = flags & FJ_EXCLUSIVE,
                                .skips_nan = flags & FJ_SKIP_NAN,
                                .wraps = flags & FJ_WRAP,
                                .is_input_signed = fj_type_is_signed_integer(plan->in.type)};
    fj_type type = select_working_type(plan->mode, plan->in.type, plan->out.type);
    plan->working_type = type;
    plan->mode.is_output_signed = fj_type_is_signed_integer(type);
    plan->is_rounded = fj_type_is_float(type) && is_arithmetic(op);
    if (!fj_type_is_float(type))
        plan->kernels = FJ_KERNELS(fj_exact_scan, fj_get_unsigned_type(fj_get_type_size(type)));
    else if (op == FJ_SUM)
        plan->kernels = FJ_KERNELS(fj_float_sum_scan, type);
    else if (op == FJ_PRODUCT)
        plan->kernels = FJ_KERNELS(fj_float_product_scan, type);
    else
        plan->kernels = FJ_KERNELS(fj_exact_scan, type);
}

/* Whether one kernel call, without the cost of scheduling, is the fastest plan. */
static bool is_single_tile(const fj_scan_plan *plan)
{
    bool is_contiguous = fj_view_has_unit_stride(&plan->in) && fj_view_has_unit_stride(&plan->out);
    return plan->segment_count == 1 && !plan->stages_input && !plan->stages_output &&
           (is_contiguous || plan->segment_length < FJ_SCAN_MIN_STAGED_COUNT) &&
           fj_is_below_serial_cutoff(plan->call, 0.1 * (double)plan->segment_length);
}

/* The same for several segments, which are too short to stage for vectorization. */
static bool is_short_matrix(const fj_scan_plan *plan)
{
    return !plan->stages_input && !plan->stages_output && plan->call->opts->grain == 0 &&
           fj_view_get_count(&plan->out) < FJ_SCAN_MIN_STAGED_COUNT;
}

static int scan_short_matrix(fj_scan_plan *plan)
{
    static_assert(FJ_SCAN_MIN_STAGED_COUNT * FJ_SCAN_MAX_CARRY_SIZE <= FJ_SCAN_CARRY_BYTES);
    fj_scan_region region = {.segment_count = plan->segment_count, .length = plan->segment_length};
    fj_scan_state carries;
    plan->is_streaming = false;
    plan->tile_length = region.length;
    fj_scan_init_carries(plan, &region, &carries);
    return fj_scan_run_region(plan, &region, &carries, 0);
}

static int check_offsets(fj_call *call, const fj_array *offsets, const fj_array *out,
                         fj_segments *segments)
{
    int status = fj_check_segments(call, offsets, "in", fj_view_get_count(out), segments);
    return status ? status : fj_check_no_overlap(call, "out", out, "offsets", offsets);
}

/* `start` and `offsets` may be nullptr. */
static int run_scan(const char *name, const fj_array *in, fj_op op, const fj_array *start,
                    const fj_array *offsets, const fj_array *out, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    fj_scan_plan plan; /* zeroing all of it would be measurable in a short scan */
    plan.call = &call;
    plan.has_start = false;
    plan.start = plan.starts.rows = plan.segment_length = plan.first_index = 0;
    fj_segments segments;
    int status = begin_scan(&plan, name, in, op, out, opts, offsets);
    if (status || (offsets && (status = check_offsets(&call, offsets, out, &segments))))
        return status;

    /* An empty input may have null data, on which pointer arithmetic is undefined. With the
     * output's layout, the totals are stored in vectors. */
    if (plan.segment_length == 0)
        plan.in = (fj_array){out->data,      plan.segment_count, 0, plan.out.stride,
                             plan.out.pitch, in->type,           1};
    select_kernels(&plan, op);
    if (fj_type_is_float(plan.working_type))
        fj_call_use_standard_fp_control(&call);
    if (start)
        status = fj_scan_start_from_view(&plan, start, out);
    else if (op != FJ_SUM)
        fj_scan_start_from_identity(&plan);
    if (status || fj_view_get_count(out) == 0)
        return status;

    plan.stages_input = !fj_is_same_representation(in->type, plan.working_type) ||
                        plan.in.rows > plan.segment_count;
    plan.stages_output = out->type != plan.working_type || plan.out.rows > plan.segment_count;
    if (offsets)
        status = fj_scan_run_segments(&plan, &segments);
    else if (is_single_tile(&plan))
        status = fj_scan_single_tile(&plan);
    else
        status = is_short_matrix(&plan) ? scan_short_matrix(&plan) : fj_scan_run_plan(&plan);
    if (status == FJ_EOVERFLOW && !fj_type_is_float(out->type))
        return fj_call_fail(&call, status, "an output is outside the range of out (%s), [%jd, %ju]",
                            fj_type_name(out->type), (intmax_t)fj_get_integer_min(out->type),
                            (uintmax_t)fj_get_integer_max(out->type));
    return fj_call_end(&call, status);
}

int fj_scan(fj_array in, fj_op op, fj_array out, const fj_opts *opts)
{
    return run_scan("fj_scan", &in, op, nullptr, nullptr, &out, opts);
}

int fj_scan_from(fj_array in, fj_op op, fj_array start, fj_array out, const fj_opts *opts)
{
    return run_scan("fj_scan_from", &in, op, &start, nullptr, &out, opts);
}

int fj_scan_segments(fj_array in, fj_array offsets, fj_op op, fj_array out, const fj_opts *opts)
{
    return run_scan("fj_scan_segments", &in, op, nullptr, &offsets, &out, opts);
}
