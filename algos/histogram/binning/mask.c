/* Reads a block of a mask of any integer type and shape as bytes. */
#include "algos/histogram/binning/mask.h"

#include "algos/common/block_io.h"

fj_mask fj_make_mask(const fj_array *elements, const fj_array *values)
{
    bool is_per_element = fj_view_get_count(elements) == fj_view_get_count(values);
    return (fj_mask){.elements = fj_view_flatten(*elements),
                     .columns = values->columns,
                     .row_step = is_per_element ? values->columns : 1,
                     .column_step = is_per_element};
}

fj_mask fj_transpose_mask(fj_mask mask, const fj_array *values)
{
    /* Transposing a mask of the same shape keeps its indices consecutive. */
    if (mask.elements.rows == values->rows && mask.elements.columns == values->columns) {
        fj_array elements = fj_view_transpose(mask.elements);
        return fj_make_mask(&elements, &elements);
    }
    return (fj_mask){mask.elements, mask.first, values->rows, mask.column_step, mask.row_step};
}

/* Returns a byte for each of elements [begin, begin + count), in place or in `bytes`. */
static const uint8_t *read_range(const fj_array *view, size_t begin, size_t count, uint8_t *bytes)
{
    size_t size = fj_get_type_size(view->type);
    if (size == 1)
        return fj_read_block_unaligned(view, begin, count, FJ_U8, bytes);
    /* The buffer is short, because this frame is below those of several other buffers. */
    uint64_t buffer[128];
    size_t max_length = sizeof buffer / FJ_MAX_OF(size, sizeof(uint32_t));
    for (size_t offset = 0; offset < count; offset += max_length) {
        size_t length = FJ_MIN_OF(count - offset, max_length);
        if (size == 8) {
            const uint64_t *elements = fj_read_block(view, begin + offset, length, FJ_U64, buffer);
            for (size_t i = 0; i < length; i++)
                bytes[offset + i] = elements[i] != 0;
        } else {
            const uint32_t *elements = fj_read_block(view, begin + offset, length, FJ_U32, buffer);
            for (size_t i = 0; i < length; i++)
                bytes[offset + i] = elements[i] != 0;
        }
    }
    return bytes;
}

/* The same for `count` elements whose indices are `step` apart. */
static const uint8_t *read_progression(const fj_array *view, size_t first, size_t step,
                                       size_t count, uint8_t *bytes)
{
    if (step == 1 || count == 1)
        return read_range(view, first, count, bytes);
    if (step == 0)
        return memset(bytes, *read_range(view, first, 1, bytes), count);
    if (view->rows == 1) {
        fj_array strided = *view;
        strided.data = fj_view_get_address(view, first);
        strided.columns = count;
        strided.stride *= (ptrdiff_t)step;
        return read_range(&strided, 0, count, bytes);
    }
    for (size_t i = 0; i < count; i++)
        bytes[i] = *read_range(view, first + i * step, 1, bytes + i);
    return bytes;
}

/* For a column_step of 0 and at most 8 columns: broadcasts each row's byte with one store. */
static const uint8_t *broadcast_rows(const fj_mask *mask, size_t row, size_t column, size_t count,
                                     fj_mask_block *buffer)
{
    size_t columns = mask->columns, row_count = fj_div_up(column + count, columns);
    fj_mask_block row_buffer;
    const uint8_t *row_bytes = read_progression(&mask->elements, mask->first + row * mask->row_step,
                                                mask->row_step, row_count, row_buffer.bytes);
    for (size_t i = 0; i < row_count; i++) {
        uint64_t copies = row_bytes[i] * (UINT64_MAX / UINT8_MAX);
        memcpy(buffer->bytes + i * columns, &copies, sizeof copies);
    }
    return buffer->bytes + column;
}

const uint8_t *fj_read_mask(const fj_mask *mask, size_t begin, size_t count, fj_mask_block *buffer)
{
    size_t columns = mask->columns, step = columns == 1 ? mask->row_step : mask->column_step;
    if (mask->row_step == columns * step)
        return read_progression(&mask->elements, mask->first + begin * step, step, count,
                                buffer->bytes);
    size_t row = begin / columns, column = begin % columns;
    if (step == 0 && columns <= sizeof(uint64_t))
        return broadcast_rows(mask, row, column, count, buffer);
    for (size_t offset = 0, length; offset < count; offset += length, row++, column = 0) {
        length = FJ_MIN_OF(count - offset, columns - column);
        size_t first = mask->first + row * mask->row_step + column * step;
        uint8_t *target = buffer->bytes + offset;
        memmove(target, read_progression(&mask->elements, first, step, length, target), length);
    }
    return buffer->bytes;
}
