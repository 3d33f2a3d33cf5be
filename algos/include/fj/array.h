/** @file
 * Typed views of the caller's memory.
 *
 * The macros take the element type from the pointer: any integer type of 8 to 64 bits, `bool` (as
 * #FJ_U8), `_Float16`, `__bf16`, `float` or `double`. Other types, plain `char` included, do not
 * compile. A pointer to const makes a read-only view. Each argument is evaluated once, and elements
 * need not be aligned. */
#ifndef FJ_ARRAY_H
#define FJ_ARRAY_H

#include <fj/base.h>

/** The type of an element. */
typedef enum {
    FJ_I8 = 1, /**< `int8_t` */
    FJ_U8,     /**< `uint8_t` */
    FJ_I16,    /**< `int16_t` */
    FJ_U16,    /**< `uint16_t` */
    FJ_I32,    /**< `int32_t` */
    FJ_U32,    /**< `uint32_t` */
    FJ_I64,    /**< `int64_t` */
    FJ_U64,    /**< `uint64_t` */
    FJ_F32,    /**< `float` */
    FJ_F64,    /**< `double` */
    FJ_F16,    /**< `_Float16`, which is IEEE binary16 */
    FJ_BF16    /**< `__bf16`, which is bfloat16 */
} fj_type;

/** A view, passed by value. The layout is fixed, for other languages: five 64-bit fields and two of
 * 32 bits, 48 bytes in all. Element (r, c) is at `data + r * pitch + c * stride` bytes. A 2-D view
 * counts as its elements in row order. */
typedef struct fj_array {
    void *data;         /**< The first element. */
    size_t rows;        /**< 1 in a 1-D view. */
    size_t columns;     /**< The count, in a 1-D view. */
    ptrdiff_t stride;   /**< Bytes from one element to the next in its row. */
    ptrdiff_t pitch;    /**< Bytes from one row to the next. */
    fj_type type;       /**< The element type. */
    uint32_t read_only; /**< Nonzero if the view cannot be an output. */
} fj_array;

/** @p count contiguous elements, for other languages and for a type known only at run time. */
FJ_API fj_array fj_array_of(void *data, size_t count, fj_type type);

/** @p count elements, @p stride_bytes apart. That may be negative, or 0 for an input. */
FJ_API fj_array fj_array_strided(void *data, size_t count, fj_type type, ptrdiff_t stride_bytes);

/** A 2-D view, with @p pitch_bytes from one row to the next and @p stride_bytes within a row. These
 * are numpy's `strides[0]` and `strides[1]`. */
FJ_API fj_array fj_array_2d(void *data, size_t rows, size_t columns, fj_type type,
                            ptrdiff_t pitch_bytes, ptrdiff_t stride_bytes);

/** The element size in bytes, or 0 if @p type is invalid. */
FJ_API size_t fj_type_size(fj_type type);

/** The short name of @p type, such as "i32", or NULL if it is invalid. */
FJ_API const char *fj_type_name(fj_type type);

/** The vector instructions in use: "baseline", "avx2" or "avx512". `FJ_ISA` can lower it. */
FJ_API const char *fj_isa(void);

/** @p count contiguous elements. */
#define FJ_ARRAY(pointer, count) FJ_STRIDED(pointer, count, 1)

/** @p count elements, @p step elements apart. That may be negative, or 0 for an input. */
#define FJ_STRIDED(pointer, count, step)                                                           \
    fj_make_view_(FJ_BYTE_POINTER_(pointer), 0, FJ_CODE_(pointer), 1, (count), sizeof *(pointer),  \
                  (step), 0)

/** One member of each of @p count structs. */
#define FJ_FIELD(structs, count, member)                                                           \
    fj_make_view_(FJ_BYTE_POINTER_(structs), offsetof(__typeof__(*(structs)), member),             \
                  FJ_CODE_(FJ_POINTER_TO_((structs)->member)), 1, (count), sizeof *(structs), 1,   \
                  0)

/** A 2-D view with @p pitch elements from one row to the next. */
#define FJ_ARRAY_2D(pointer, rows, columns, pitch) FJ_STRIDED_2D(pointer, rows, columns, pitch, 1)

/** A 2-D view whose element (r, c) is `pointer[r * pitch + c * step]`, such as one channel of a
 * region of an interleaved image. */
#define FJ_STRIDED_2D(pointer, rows, columns, pitch, step)                                         \
    fj_make_view_(FJ_BYTE_POINTER_(pointer), 0, FJ_CODE_(pointer), (rows), (columns),              \
                  sizeof *(pointer), (step), (pitch))

/** Any memory, as #FJ_U8. */
#define FJ_BYTES(pointer, size)                                                                    \
    fj_make_view_(FJ_BYTE_POINTER_(pointer), 0, FJ_BYTES_CODE_(pointer), 1, (size), 1, 1, 0)

/** One element, for a result. */
#define FJ_SCALAR(pointer) FJ_ARRAY(pointer, 1)

/** @cond */
/* A code is an fj_type, plus FJ_CONST_ for a pointer to const. */
#define FJ_CONST_ 16

#ifdef __cplusplus
#define FJ_CAST_(type, value) static_cast<type>(value)
#define FJ_BYTE_POINTER_(pointer)                                                                  \
    static_cast<char *>(const_cast<void *>(static_cast<const void *>(pointer)))
#define FJ_CODE_OF_(type, code)                                                                    \
    char (&fj_code_(type *))[code];                                                                \
    char (&fj_code_(const type *))[(code) + FJ_CONST_];
#define FJ_CODE_(pointer) sizeof(fj_code_(pointer))
#define FJ_POINTER_TO_(element) static_cast<__typeof__(element) *>(nullptr)
char (&fj_bytes_code_(void *))[FJ_U8];
char (&fj_bytes_code_(const void *))[FJ_U8 + FJ_CONST_];
#define FJ_BYTES_CODE_(pointer) sizeof(fj_bytes_code_(pointer))
#else
#define FJ_CAST_(type, value) ((type)(value))
#define FJ_BYTE_POINTER_(pointer) ((char *)(uintptr_t)(pointer))
#define FJ_CODE_OF_(type, code) , type * : (code), const type * : (code) + FJ_CONST_
#define FJ_CODE_(pointer) _Generic((pointer)FJ_CODES_)
/* Only its type is used. Taking the address of a packed member would cause a warning. */
#define FJ_POINTER_TO_(element) ((__typeof__(element) *)0)
/* Against a void pointer, the conditional operator keeps only the other side's qualifiers. */
#define FJ_BYTES_CODE_(pointer)                                                                    \
    _Generic(1 ? (pointer) : (void *)"", void *: FJ_U8, const void *: FJ_U8 + FJ_CONST_)
#endif

#ifdef __FLT16_MAX__
__extension__ typedef _Float16 fj_f16_;
#define FJ_F16_CODE_ FJ_CODE_OF_(fj_f16_, FJ_F16)
#else
#define FJ_F16_CODE_
#endif
#if defined(__BFLT16_MAX__) || (defined(__clang__) && __clang_major__ >= 17)
#define FJ_BF16_CODE_ FJ_CODE_OF_(__bf16, FJ_BF16)
#else
#define FJ_BF16_CODE_
#endif

#define FJ_CODES_                                                                                  \
    FJ_F16_CODE_                                                                                   \
    FJ_BF16_CODE_                                                                                  \
    FJ_CODE_OF_(bool, FJ_U8)                                                                       \
    FJ_CODE_OF_(signed char, FJ_I8)                                                                \
    FJ_CODE_OF_(unsigned char, FJ_U8)                                                              \
    FJ_CODE_OF_(short, FJ_I16)                                                                     \
    FJ_CODE_OF_(unsigned short, FJ_U16)                                                            \
    FJ_CODE_OF_(int, FJ_I32)                                                                       \
    FJ_CODE_OF_(unsigned, FJ_U32)                                                                  \
    FJ_CODE_OF_(long, FJ_I64)                                                                      \
    FJ_CODE_OF_(unsigned long, FJ_U64)                                                             \
    FJ_CODE_OF_(long long, FJ_I64)                                                                 \
    FJ_CODE_OF_(unsigned long long, FJ_U64)                                                        \
    FJ_CODE_OF_(float, FJ_F32)                                                                     \
    FJ_CODE_OF_(double, FJ_F64)

#ifdef __cplusplus
FJ_CODES_
#endif

/* A stride that overflows ptrdiff_t becomes one that every function rejects. */
static inline ptrdiff_t fj_scale_stride_(ptrdiff_t elements, size_t size)
{
    ptrdiff_t bytes;
    return __builtin_mul_overflow(elements, size, &bytes) ? PTRDIFF_MIN : bytes;
}

/* `bytes` is not const, because clang would then report a result variable as uninitialized. */
static inline fj_array fj_make_view_(char *bytes, size_t offset, size_t code, size_t rows,
                                     size_t columns, size_t size, ptrdiff_t step, ptrdiff_t pitch)
{
    fj_array view = {bytes ? bytes + offset : bytes,
                     rows,
                     columns,
                     fj_scale_stride_(step, size),
                     fj_scale_stride_(pitch, size),
                     FJ_CAST_(fj_type, code % FJ_CONST_),
                     code >= FJ_CONST_};
    return view;
}
/** @endcond */

#endif
