/* The check of segment offsets, and the merge-path search in them. */
#include "algos/common/segments.h"

#include "algos/common/scalar.h"

enum { CHUNK_LENGTH = 512 };

static fj_i128 load_offset(const fj_segments *segments, size_t index)
{
    return fj_load_scalar(fj_view_get_address(&segments->offsets, index), segments->offsets.type)
        .integer;
}

/* A negative offset is read as 2^63 or more, so no valid last offset can follow it. */
static int check_order_leaf(size_t begin, size_t end, void *ctx)
{
    uint64_t buffer[CHUNK_LENGTH + 1], sign_bits = 0;
    for (; begin < end; begin += CHUNK_LENGTH) {
        size_t count = FJ_MIN_OF(CHUNK_LENGTH, end - begin);
        const uint64_t *offsets = fj_read_offsets(ctx, begin, count + 1, buffer);
        for (size_t i = 0; i < count; i++)
            sign_bits |= offsets[i] | (offsets[i + 1] - offsets[i]);
    }
    return sign_bits >> 63 ? FJ_EINVAL : FJ_OK;
}

/* Reports the first invalid offset. If there is none, a callback returned FJ_EINVAL. */
[[gnu::cold]] static int report_invalid_offset(fj_call *call, const fj_segments *segments,
                                               const char *values_name, size_t element_count)
{
    fj_i128 previous = 0;
    for (size_t index = 0; index <= segments->count; index++) {
        fj_i128 offset = load_offset(segments, index);
        if (offset < previous || offset > element_count)
            return fj_call_fail(call, FJ_EINVAL,
                                "offsets[%zu] (%s%ju) is outside [%zu, %zu]: offsets must not "
                                "decrease, nor exceed the length of %s",
                                index, offset < 0 ? "-" : "",
                                (uintmax_t)(offset < 0 ? -offset : offset), (size_t)previous,
                                element_count, values_name);
        previous = offset;
    }
    return fj_call_end(call, FJ_EINVAL);
}

int fj_check_segments(fj_call *call, const fj_array *offsets, const char *values_name,
                      size_t element_count, fj_segments *segments)
{
    int status = fj_view_check(call, "offsets", offsets, FJ_INPUT);
    if (status)
        return status;
    if (fj_type_is_float(offsets->type))
        return fj_call_fail(call, FJ_EINVAL, "offsets has type %s, but must have an integer type",
                            fj_type_name(offsets->type));
    if (fj_view_get_count(offsets) == 0)
        return fj_call_fail(call, FJ_EINVAL, "offsets has 0 elements, but must have at least 1");
    *segments = (fj_segments){fj_view_flatten(*offsets), fj_view_get_count(offsets) - 1};
    status = FJ_EINVAL;
    if (fj_get_segment_offset(segments, segments->count) <= element_count)
        status =
            fj_run(call, &(fj_job){.end = segments->count,
                                   .leaf = check_order_leaf,
                                   .ctx = segments,
                                   .progress.after = 1 - FJ_PROGRESS_AFTER_SEGMENT_CHECK.before,
                                   .cost_ns = 0.3F});
    return status == FJ_EINVAL ? report_invalid_offset(call, segments, values_name, element_count)
                               : fj_call_end(call, status);
}

size_t fj_get_segment_offset(const fj_segments *segments, size_t segment)
{
    return (size_t)load_offset(segments, segment);
}

size_t fj_get_segment_position(const fj_segments *segments, size_t segment)
{
    return fj_get_segment_offset(segments, segment) - fj_get_segment_offset(segments, 0) +
           segment * FJ_SEGMENT_COST;
}

fj_segment_cursor fj_find_segment_cursor(const fj_segments *segments, size_t position,
                                         size_t alignment)
{
    size_t segment = 0; /* the last one that begins at or before `position` */
    for (size_t last = FJ_MIN_OF(segments->count, position / FJ_SEGMENT_COST); segment < last;) {
        size_t middle = last - (last - segment) / 2;
        if (fj_get_segment_position(segments, middle) <= position)
            segment = middle;
        else
            last = middle - 1;
    }
    size_t offset = position - fj_get_segment_position(segments, segment);
    if (segment == segments->count || offset == 0)
        return (fj_segment_cursor){segment, 0};
    if (position + FJ_SEGMENT_COST >= fj_get_segment_position(segments, segment + 1))
        return (fj_segment_cursor){segment + 1, 0};
    return (fj_segment_cursor){segment, offset - offset % alignment};
}
