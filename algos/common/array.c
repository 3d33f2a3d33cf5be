/* The exported constructors of fj_array and traits of fj_type. */
#include "algos/common/types.h"

/* An enumerator of fj_type without a row in types.def fails to compile. */
#pragma GCC diagnostic error "-Wswitch"

static_assert(sizeof(fj_array) == 48, "the layout is documented");

size_t fj_type_size(fj_type type)
{
    return fj_type_is_valid(type) ? fj_get_type_size(type) : 0;
}

const char *fj_type_name(fj_type type)
{
#define RETURN_NAME(unused, name, id, ...)                                                         \
    case FJ_##id:                                                                                  \
        return #name;
    switch (type) {
        FJ_ALL_TYPES(RETURN_NAME, )
    }
    return nullptr;
}

fj_array fj_array_2d(void *data, size_t rows, size_t columns, fj_type type, ptrdiff_t pitch_bytes,
                     ptrdiff_t stride_bytes)
{
    return (fj_array){.data = data,
                      .rows = rows,
                      .columns = columns,
                      .stride = stride_bytes,
                      .pitch = pitch_bytes,
                      .type = type};
}

fj_array fj_array_strided(void *data, size_t count, fj_type type, ptrdiff_t stride_bytes)
{
    return fj_array_2d(data, 1, count, type, 0, stride_bytes);
}

fj_array fj_array_of(void *data, size_t count, fj_type type)
{
    return fj_array_strided(data, count, type, (ptrdiff_t)fj_type_size(type));
}
