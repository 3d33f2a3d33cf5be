/* The start values of a scan's segments, and the carries that they initialize. */
#include <string.h>

#include "algos/common/ops.h"
#include "algos/common/order_key.h"
#include "algos/common/overlap.h"
#include "algos/scan/plan.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "a start value is the low bytes of `start`");

static bool is_wide(const fj_scan_plan *plan)
{
    return plan->kernels == &fj_wide_scan_kernels;
}

/* Unless is_wide(plan). */
static fj_type get_start_type(const fj_scan_plan *plan)
{
    return plan->is_rounded ? FJ_F64 : plan->working_type;
}

/* Converts `value` to the kernels' start type. Returns false if it is outside that type's range. */
static inline bool store_start(const fj_scan_plan *plan, void *destination, fj_scalar value)
{
    if (is_wide(plan)) {
        memcpy(destination, &value.integer, sizeof value.integer);
        return true;
    }
    if (value.is_float && isnan(value.f64) && plan->mode.skips_nan)
        value = fj_get_identity(plan->mode.op, get_start_type(plan));
    return fj_store_scalar(destination, get_start_type(plan), value) ||
           fj_scan_is_modular(plan->mode);
}

static inline fj_scalar load_element(const fj_array *view, size_t index)
{
    return fj_load_scalar(fj_view_get_address(view, index), view->type);
}

/* It computes the bits directly, because converting an fj_scalar is measurable in a short scan. */
void fj_scan_start_from_identity(fj_scan_plan *plan)
{
    fj_type type = get_start_type(plan);
    fj_identity identity = fj_get_op_traits(plan->mode.op).identity;
    unsigned width = 8 * (unsigned)fj_get_type_size(type);
    uint64_t bits = identity == FJ_IDENTITY_ALL_BITS ? UINT64_MAX : identity == FJ_IDENTITY_ONE;
    if (identity == FJ_IDENTITY_TYPE_MIN || identity == FJ_IDENTITY_TYPE_MAX) {
        bool is_min = identity == FJ_IDENTITY_TYPE_MIN;
        if (fj_type_is_float(type))
            bits = (width == 32 ? FJ_INFINITY_BITS(32) : FJ_INFINITY_BITS(64)) | (uint64_t)is_min
                                                                                     << (width - 1);
        else
            bits = is_min ? (uint64_t)fj_get_integer_min(type) : fj_get_integer_max(type);
    } else if (plan->is_rounded) {
        memcpy(&bits, &(double){identity == FJ_IDENTITY_ONE}, sizeof bits);
    }
    plan->start = bits & UINT64_MAX >> (64 - width);
}

/* Rejects, before any output is written, a start value outside the working type's range whose
 * segment's first output overflows. */
static int check_first_outputs(const fj_scan_plan *plan, const fj_array *start)
{
    fj_u128 discarded;
    for (size_t segment = 0; segment < plan->segment_count; segment++) {
        size_t index = fj_view_get_count(start) == 1 ? 0 : segment;
        fj_scalar value = load_element(start, index);
        if (store_start(plan, &discarded, value))
            continue;
        fj_i128 output = value.integer;
        fj_array inputs = fj_view_get_row(plan->in, segment);
        if ((plan->mode.is_exclusive ||
             fj_combine_wide(plan->mode.op, &output, load_element(&inputs, 0).integer)) &&
            fj_store_integer(&discarded, plan->out.type, output))
            continue;
        bool is_negative = value.integer < 0;
        return fj_call_fail(plan->call, FJ_EINVAL,
                            "start[%zu] (%s%ju) puts the first output outside the range of out "
                            "(%s), [%jd, %ju]",
                            index, is_negative ? "-" : "",
                            (uintmax_t)(is_negative ? -value.integer : value.integer),
                            fj_type_name(plan->out.type),
                            (intmax_t)fj_get_integer_min(plan->out.type),
                            (uintmax_t)fj_get_integer_max(plan->out.type));
    }
    return FJ_OK;
}

[[gnu::cold]] static int select_wide_kernels(fj_scan_plan *plan, const fj_array *start)
{
    bool can_overflow = !plan->mode.wraps && fj_view_get_count(&plan->out) != 0;
    int status = can_overflow ? check_first_outputs(plan, start) : FJ_OK;
    plan->kernels = &fj_wide_scan_kernels;
    plan->mode.is_output_signed = fj_type_is_signed_integer(plan->out.type);
    plan->working_type = plan->mode.is_output_signed ? FJ_I64 : FJ_U64;
    store_start(plan, &plan->start, load_element(start, 0));
    return status;
}

int fj_scan_start_from_view(fj_scan_plan *plan, const fj_array *start, const fj_array *out)
{
    fj_call *call = plan->call;
    int status = fj_view_check(call, "start", start, FJ_INPUT);
    if (status)
        return status;
    size_t count = fj_view_get_count(start);
    if (count != 1 && count != plan->segment_count)
        return fj_call_fail(call, FJ_EINVAL,
                            "start has %zu elements, but must have 1, or 1 for each scan (%zu)",
                            count, plan->segment_count);
    if (fj_type_is_float(start->type) && !fj_type_is_float(out->type))
        return fj_call_fail(call, FJ_EINVAL,
                            "start has type %s, but must have an integer type, as out does (%s)",
                            fj_type_name(start->type), fj_type_name(out->type));
    plan->has_start = true;
    if (count != 1) {
        plan->starts = fj_view_flatten(*start);
        if ((status = fj_check_no_overlap(call, "out", out, "start", start)))
            return status;
    }
    for (size_t i = 0; i < count; i++)
        if (!store_start(plan, &plan->start, load_element(start, i)))
            return select_wide_kernels(plan, start);
    return FJ_OK;
}

void fj_scan_init_carries(const fj_scan_plan *plan, const fj_scan_region *region,
                          fj_scan_state *carries)
{
    size_t size = is_wide(plan) ? sizeof(fj_i128) : fj_get_type_size(get_start_type(plan));
    size_t start_bytes = region->segment_count * size;
    if (plan->starts.rows != 0) {
        for (size_t i = 0; i < region->segment_count; i++)
            store_start(plan, carries->bytes + i * size,
                        load_element(&plan->starts, region->first_segment + i));
    } else {
        uint64_t low = (uint64_t)plan->start;
        for (size_t bits = 8 * size; bits < 64; bits *= 2)
            low |= low << bits;
        uint64_t pattern[2] = {low, is_wide(plan) ? (uint64_t)(plan->start >> 64) : low};
        for (size_t offset = 0; offset < start_bytes; offset += sizeof pattern)
            memcpy(carries->bytes + offset, pattern, sizeof pattern);
    }
    if (plan->is_rounded)
        memset(carries->bytes + start_bytes, 0,
               region->segment_count * plan->kernels->carry_size - start_bytes);
}
