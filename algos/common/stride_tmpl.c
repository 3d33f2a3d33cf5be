/* Strided gather and scatter by byte shuffles: one shuffle moves all the elements within a window
 * of memory. The algorithms differ by target, because only AVX-512 has byte-masked accesses. */
#include "algos/common/stride.h"
#include "algos/common/view_layout.h"
#include "algos/simd/vec_ops.h"

#if VEC_BYTES > 16
#if VEC_BYTES == 64
enum { SHUFFLE_BYTES = 64, WINDOW_BYTES = 128, MIN_WINDOW_ELEMENTS = 4 };
#else
enum { SHUFFLE_BYTES = 16, WINDOW_BYTES = 16, MIN_WINDOW_ELEMENTS = 3 };
#endif

typedef VECTOR_OF(uint8_t, SHUFFLE_BYTES) shuffle_indices;

/* The offset from an element to the window that holds it and its successors. */
ALWAYS_INLINE ptrdiff_t get_window_offset(ptrdiff_t stride, size_t size)
{
    return stride < 0 ? (ptrdiff_t)size - WINDOW_BYTES : 0;
}

/* For each gathered byte, its index in the window. */
ALWAYS_INLINE shuffle_indices get_gather_indices(ptrdiff_t stride, size_t size)
{
    shuffle_indices iota;
    for (int i = 0; i < SHUFFLE_BYTES; i++)
        iota[i] = (uint8_t)i;
    return (iota >> __builtin_ctzll(size)) * (uint8_t)stride + (iota & (uint8_t)(size - 1)) -
           (uint8_t)get_window_offset(stride, size);
}

/* Returns 0 if the window holds too few elements to amortize a shuffle. */
ALWAYS_INLINE size_t count_window_elements(unsigned window_bytes, ptrdiff_t stride, size_t size)
{
    size_t distance = fj_get_magnitude(stride);
    if (distance < size || distance > window_bytes)
        return 0;
    size_t count = FJ_MIN_OF((window_bytes - (unsigned)size) / (unsigned)distance + 1,
                             (size_t)SHUFFLE_BYTES >> __builtin_ctzll(size));
    return count < MIN_WINDOW_ELEMENTS ? 0 : count;
}
#endif

#if VEC_BYTES == 32
/* Fills one vector, each half from channel_count windows that start `lead` bytes before its first
 * element. A shuffle index with its top bit set selects zero. */
ALWAYS_INLINE void copy_channel_vector(char *target, const char *source, size_t size,
                                       size_t channel_count, size_t lead)
{
    __m256i elements = _mm256_setzero_si256();
    vec_u8 byte = (vec_u8)vec_iota() % WINDOW_BYTES;
    vec_u8 indices = byte / (uint8_t)size * (uint8_t)(size * channel_count) + byte % (uint8_t)size +
                     (uint8_t)lead;
#pragma GCC unroll 4
    for (size_t k = 0; k < channel_count; k++, indices -= WINDOW_BYTES) {
        const __m128i_u *window = (const __m128i_u *)(source - lead) + k;
        elements |= _mm256_shuffle_epi8(_mm256_loadu2_m128i(window + channel_count, window),
                                        (__m256i)(indices | (vec_u8)(indices >= WINDOW_BYTES)));
    }
    vec_store(target, (vec)elements);
}

/* Every vector but the first ends at its last element, so no load passes the view. */
ALWAYS_INLINE size_t copy_channel(char *target, const char *source, size_t count, size_t size,
                                  size_t channel_count)
{
    if (count * size <= VEC_BYTES)
        return 0;
    size_t last = count * size - VEC_BYTES, gap = (channel_count - 1) * size;
    copy_channel_vector(target, source, size, channel_count, 0);
    for (size_t i = VEC_BYTES; i < last; i += VEC_BYTES)
        copy_channel_vector(target + i, source + i * channel_count, size, channel_count, gap);
    copy_channel_vector(target + last, source + last * channel_count, size, channel_count, gap);
    return count;
}
#elif VEC_BYTES == 16
/* With constant arguments, the compiler deinterleaves whole vectors. */
ALWAYS_INLINE size_t copy_channel(char *restrict target, const char *restrict source, size_t count,
                                  size_t size, size_t channel_count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(target + i * size, source + i * size * channel_count, size);
    return count;
}
#endif

#if VEC_BYTES < 64
ALWAYS_INLINE size_t copy_any_channel(char *target, const char *source, ptrdiff_t stride,
                                      size_t count, size_t size)
{
    return (size_t)stride == 2 * size   ? copy_channel(target, source, count, size, 2)
           : (size_t)stride == 3 * size ? copy_channel(target, source, count, size, 3)
           : (size_t)stride == 4 * size ? copy_channel(target, source, count, size, 4)
                                        : 0;
}

/* Copies one of 2 to 4 interleaved channels of 8 or 16 bits. Returns 0 for any other layout. */
static size_t gather_channel(char *target, const char *source, ptrdiff_t stride, size_t count,
                             size_t size)
{
    return size == 1   ? copy_any_channel(target, source, stride, count, 1)
           : size == 2 ? copy_any_channel(target, source, stride, count, 2)
                       : 0;
}
#endif

#if VEC_BYTES == 64

/* The mask of the bytes of `count` elements, which keeps accesses off the gaps between them. */
ALWAYS_INLINE fj_u128 get_element_mask(size_t count, size_t distance, size_t size)
{
    fj_u128 mask = (1U << size) - 1;
    size_t extent = (count - 1) * distance + size;
    for (size_t shift = distance; shift < extent; shift *= 2)
        mask |= mask << shift;
    return mask & (~(fj_u128)0 >> (128 - extent));
}

static size_t gather_strided(char *target, const char *source, ptrdiff_t stride, size_t count,
                             size_t size)
{
    enum { PREFETCH_DISTANCE = 8192 };
    size_t step = count_window_elements(WINDOW_BYTES, stride, size), index = 0;
    if (step == 0 || count < step)
        return 0;
    fj_u128 load_mask = get_element_mask(step, fj_get_magnitude(stride), size);
    if (stride < 0)
        load_mask <<= WINDOW_BYTES - size - (step - 1) * fj_get_magnitude(stride);
    __m512i indices = (__m512i)get_gather_indices(stride, size);
    uint64_t store_mask = UINT64_MAX >> (64 - step * size);
    ptrdiff_t prefetch_offset = stride < 0 ? -PREFETCH_DISTANCE : PREFETCH_DISTANCE;
    for (; index + step <= count; index += step) {
        uintptr_t window =
            (uintptr_t)source + (ptrdiff_t)index * stride + get_window_offset(stride, size);
        __builtin_prefetch((void *)(window + prefetch_offset));
        __builtin_prefetch((void *)(window + prefetch_offset + 64));
        __m512i low = _mm512_maskz_loadu_epi8((uint64_t)load_mask, (void *)window);
        __m512i high = _mm512_maskz_loadu_epi8((uint64_t)(load_mask >> 64), (void *)(window + 64));
        _mm512_mask_storeu_epi8(target + index * size, store_mask,
                                _mm512_permutex2var_epi8(low, indices, high));
    }
    return index;
}

static size_t scatter_strided(char *target, ptrdiff_t stride, const char *source, size_t count,
                              size_t size)
{
    size_t step = stride < 0 ? 0 : count_window_elements(VEC_BYTES, stride, size), index = 0;
    if (step == 0)
        return 0;
    uint64_t store_mask = (uint64_t)get_element_mask(step, (size_t)stride, size);
    uint64_t load_mask = UINT64_MAX >> (64 - step * size);
    for (; index + step <= count; index += step) {
        __m512i elements = _mm512_maskz_loadu_epi8(load_mask, source + index * size);
        _mm512_mask_storeu_epi8(target + index * (size_t)stride, store_mask,
                                _mm512_maskz_expand_epi8(store_mask, elements));
    }
    return index;
}

const struct fj_stride_kernels INSTANCE(fj_stride_kernels) = {gather_strided, scatter_strided};

#elif VEC_BYTES == 32

/* It loads and stores whole windows, so it leaves the last WINDOW_BYTES elements to the caller. */
static size_t gather_strided(char *target, const char *source, ptrdiff_t stride, size_t count,
                             size_t size)
{
    if (gather_channel(target, source, stride, count, size))
        return count;
    size_t step = count_window_elements(WINDOW_BYTES, stride, size), index = 0;
    __m128i indices = (__m128i)get_gather_indices(stride, size);
    size_t end = step == 0 ? 0 : count - FJ_MIN_OF(count, WINDOW_BYTES);
    for (; index < end; index += step) {
        const char *window = source + (ptrdiff_t)index * stride + get_window_offset(stride, size);
        _mm_storeu_si128((__m128i_u *)(target + index * size),
                         _mm_shuffle_epi8(_mm_loadu_si128((const __m128i_u *)window), indices));
    }
    return index;
}

const struct fj_stride_kernels INSTANCE(fj_stride_kernels) = {.gather = gather_strided};

#else

const struct fj_stride_kernels INSTANCE(fj_stride_kernels) = {.gather = gather_channel};

#endif
