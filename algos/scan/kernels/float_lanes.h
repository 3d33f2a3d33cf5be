/* Loads and stores of a floating-point template's elements as doubles, at any stride. */
#ifndef FJ_SCAN_FLOAT_LANES_H
#define FJ_SCAN_FLOAT_LANES_H

#include "algos/scan/kernels.h"
#include "algos/simd/prefetch.h"
#include "algos/simd/stream.h"
#include "algos/simd/vec_ops.h"

enum { ELEM_SIZE = sizeof(elem) };

typedef VECTOR_OF(elem, F64_LANES) stored_lanes;

/* The addresses of a vector's lanes. Lanes from `active_count` on duplicate the last active one. */
typedef struct lane_layout {
    bool is_contiguous; /* constant after inlining */
    ptrdiff_t stride;
    size_t active_count;
    bool is_streaming;
} lane_layout;

constexpr lane_layout CONTIGUOUS = {true, ELEM_SIZE, F64_LANES, false};

ALWAYS_INLINE ptrdiff_t get_active_lane(lane_layout layout, size_t lane)
{
    return (ptrdiff_t)(lane < layout.active_count ? lane : layout.active_count - 1);
}

ALWAYS_INLINE bool has_adjacent_segments(const fj_scan_tile *tile)
{
    return tile->in_segment_stride == ELEM_SIZE && tile->out_segment_stride == ELEM_SIZE;
}

ALWAYS_INLINE double load_element(const char *source)
{
    return *(const unaligned_elem *)source;
}

/* Every stored NaN is canonical, because the NaN that an operation returns depends on the CPU and
 * on the order of the operands. */
ALWAYS_INLINE void store_element(char *destination, double value)
{
    *(unaligned_elem *)destination = isnan(value) ? (elem)NAN : (elem)value;
}

ALWAYS_INLINE vec_f64 replace_nans(vec_f64 values, double replacement)
{
    return vec_select_nan_f64(values, vec_splat_f64(replacement), values);
}

ALWAYS_INLINE vec_f64 load_lanes(const char *source, lane_layout layout)
{
    if (layout.is_contiguous)
        return ELEM_BITS == 32 ? vec_load_widened_f32(source) : (vec_f64)vec_load(source);
    stored_lanes values = {};
    for (size_t lane = 0; lane < F64_LANES; lane++)
        values[lane] = (elem)load_element(source + get_active_lane(layout, lane) * layout.stride);
    return __builtin_convertvector(values, vec_f64);
}

/* NaNs in `outputs` must be canonical. */
ALWAYS_INLINE void store_lanes(char *destination, lane_layout layout, vec_f64 outputs)
{
    stored_lanes values = __builtin_convertvector(outputs, stored_lanes);
    if (layout.is_streaming)
        stream_store(destination, &values, sizeof values);
    else if (layout.is_contiguous)
        memcpy(destination, &values, sizeof values);
    else
        for (size_t lane = 0; lane < F64_LANES; lane++)
            *(unaligned_elem *)(destination + get_active_lane(layout, lane) * layout.stride) =
                values[lane];
}

/* One field of the carries or totals of consecutive segments. */
ALWAYS_INLINE vec_f64 load_field(const double *source, lane_layout layout)
{
    vec_f64 values = {};
    for (size_t lane = 0; lane < F64_LANES; lane++)
        values[lane] = source[get_active_lane(layout, lane)];
    return values;
}

ALWAYS_INLINE void store_field(double *destination, lane_layout layout, vec_f64 values)
{
    for (size_t lane = 0; lane < F64_LANES; lane++)
        destination[get_active_lane(layout, lane)] = values[lane];
}

/* In an outer scan, prefetches the next tile's counterparts of the elements at `in` and `out`. */
ALWAYS_INLINE void prefetch_next_tile(const fj_scan_tile *tile, const char *in, const char *out)
{
    fj_prefetch_cache_line(in, (ptrdiff_t)tile->length * tile->in_stride);
    fj_prefetch_cache_line(out, (ptrdiff_t)tile->length * tile->out_stride);
}

/* Whether the mode needs neither of the options that the kernels test for each element. */
ALWAYS_INLINE bool is_default_mode(const fj_scan_mode *mode)
{
    return !mode->skips_nan && !mode->is_exclusive;
}

#endif
