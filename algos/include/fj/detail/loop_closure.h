/* Closure conversion for the loop macros. The listed variables are copied into a struct, and the
 * body becomes a function that receives it: a lambda in C++, a block with Clang, and with GCC a
 * nested function that refers to no enclosing variable, and therefore has no trampoline.
 *
 * Each language defines:
 *   FJ_BEGIN_LEAF_(name) ... FJ_END_LEAF_(name)  an fj_range_fn, with the variables fj_begin_,
 *                                                fj_end_ and `fj_context_ *fj_in_`
 *   FJ_CALLBACK_(name)                           its fj_loop_callback_, on the context fj_values_
 *   FJ_INLINE_FUNCTION_(name, parameters) {...}; a function inside a leaf, to be inlined
 *   FJ_VALUE_TYPE_(variable)                     the unqualified, decayed type
 *   FJ_IS_ARITHMETIC_, FJ_IS_CONST_(variable)    constant expressions, for FJ_ASSERT_
 *   FJ_DECLARE_COPY_(name, value)                a read-only local variable
 *   FJ_CONTEXT_HEADER_, FJ_FINISH_(status)       the transport of exceptions */
#ifndef FJ_DETAIL_LOOP_CLOSURE_H
#define FJ_DETAIL_LOOP_CLOSURE_H

/* As in loop_expansion.h. */
#pragma GCC system_header

#include <fj/detail/preprocessor.h>
#include <fj/opts.h>

typedef struct fj_loop_callback_ {
    fj_range_fn function;
    void *ctx;
    uintptr_t site;
} fj_loop_callback_;

/* The return type of a body. Its name appears in the error for a `return` statement. */
typedef struct fj_use_FJ_STOP_instead_of_return_ {
    int status_;
} fj_use_FJ_STOP_instead_of_return_;

/* The macros are statement fragments, which clang-format misparses. */
/* clang-format off */
#ifdef __cplusplus

#include <fj/detail/exception_slot.hpp>

#include <type_traits>

/* A copy lets the compiler keep a value in a register, but a container's would allocate. */
template <class T>
using fj_copy_type_ =
    typename std::conditional<std::is_trivially_copyable<T>::value, const T, const T &>::type;

#define FJ_HAS_LOOP_MACROS_ 1
#define FJ_ASSERT_(condition, message) static_assert(condition, message);
#define FJ_VALUE_TYPE_(variable) typename std::decay<decltype(variable)>::type
#define FJ_IS_ARITHMETIC_(variable)                                                                \
    (std::is_convertible<int, FJ_VALUE_TYPE_(variable)>::value &&                                  \
     std::is_trivially_copyable<FJ_VALUE_TYPE_(variable)>::value)
#define FJ_IS_CONST_(variable)                                                                     \
    std::is_const<typename std::remove_reference<decltype(variable)>::type>::value
#define FJ_DECLARE_COPY_(name, value)                                                              \
    __attribute__((unused)) fj_copy_type_<decltype(value)> name = value;
#define FJ_CONTEXT_HEADER_ fj_exception_slot_ exception_;
#define FJ_CONTEXT_HEADER_VALUE_ {},
#define FJ_FINISH_(status) fj_values_.exception_.rethrow_or_return(status)
#define FJ_BEGIN_LEAF_(name)                                                                       \
    fj_range_fn name = [](size_t fj_begin_, size_t fj_end_, void *fj_ctx_) -> int {                \
        fj_context_ *fj_in_ = static_cast<fj_context_ *>(fj_ctx_);                                 \
        return fj_in_->exception_.run([fj_begin_, fj_end_, fj_in_]() -> int {
#define FJ_END_LEAF_(name) }); };
#define FJ_CALLBACK_(name) fj_loop_callback_{name, &fj_values_, reinterpret_cast<uintptr_t>(name)}
#define FJ_INLINE_FUNCTION_(name, ...)                                                             \
    auto name = [](__VA_ARGS__) __attribute__((always_inline)) -> fj_use_FJ_STOP_instead_of_return_

#else

#define FJ_ASSERT_(condition, message) _Static_assert(condition, message);
#define FJ_VALUE_TYPE_(variable) __typeof__((void)0, variable)
/* The type classes 1 to 4 and 18 are integers, 8 is real and 9 is complex. */
#define FJ_IS_ARITHMETIC_(variable)                                                                \
    (1 << __builtin_classify_type(variable) & (0x1e | 1 << 18 | 1 << 8 | 1 << 9))
#define FJ_IS_CONST_(variable)                                                                     \
    __builtin_types_compatible_p(__typeof__(variable) *, const __typeof__(variable) *)
#define FJ_DECLARE_COPY_(name, value) __attribute__((unused)) const __typeof__(value) name = value;
#define FJ_CONTEXT_HEADER_
#define FJ_CONTEXT_HEADER_VALUE_
#define FJ_FINISH_(status) status

#ifdef __BLOCKS__

/* Block literals point to these, and only Block_copy() needs the rest of the blocks runtime. As
 * tentative definitions they crash Clang 22. */
__attribute__((weak)) void *_NSConcreteStackBlock[32] = {0}, *_NSConcreteGlobalBlock[32] = {0};

typedef int (^fj_range_block_)(size_t begin, size_t end);

static inline int fj_call_range_block_(size_t begin, size_t end, void *block)
{
    return ((fj_range_block_)block)(begin, end);
}

/* The site is the block's own function, at its position in Clang's block ABI. */
static inline fj_loop_callback_ fj_make_block_callback_(fj_range_block_ block)
{
    struct literal {
        void *isa;
        int flags, reserved;
        uintptr_t invoke;
    } literal;
    __builtin_memcpy(&literal, (void *)block, sizeof literal);
    return (fj_loop_callback_){fj_call_range_block_, (void *)block, literal.invoke};
}

#define FJ_HAS_LOOP_MACROS_ 1
#define FJ_BEGIN_LEAF_(name)                                                                       \
    fj_context_ *FJ_CONCAT_(name, _context_) = &fj_values_;                                        \
    fj_range_block_ name = ^int(size_t fj_begin_, size_t fj_end_) {                                \
        fj_context_ *fj_in_ = FJ_CONCAT_(name, _context_);
#define FJ_END_LEAF_(name) };
#define FJ_CALLBACK_(name) fj_make_block_callback_(name)
#define FJ_INLINE_FUNCTION_(name, ...)                                                             \
    __auto_type name = ^fj_use_FJ_STOP_instead_of_return_(__VA_ARGS__)

#elif !defined(__clang__)

/* A leaf that uses an unlisted variable would need a trampoline. The warning about that, made an
 * error, names the leaf. The asm statement, which accepts only a symbol, also fails under -w. */
#if defined(__x86_64__)
#define FJ_REQUIRE_SYMBOL_(name) __asm__("" : : "Ws"(name)); /* list every local variable */
#elif defined(__aarch64__)
#define FJ_REQUIRE_SYMBOL_(name) __asm__("" : : "S"(name)); /* list every local variable */
#else
#define FJ_REQUIRE_SYMBOL_(name)
#endif

#define FJ_HAS_LOOP_MACROS_ 1
#define FJ_BEGIN_LEAF_(name)                                                                       \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wtrampolines\"")               \
    int name(size_t fj_begin_, size_t fj_end_, void *fj_ctx_) {                                    \
        _Pragma("GCC diagnostic pop")                                                              \
        fj_context_ *fj_in_ = fj_ctx_;
#define FJ_END_LEAF_(name) } FJ_REQUIRE_SYMBOL_(name)
#define FJ_CALLBACK_(name) (fj_loop_callback_){name, &fj_values_, (uintptr_t)name}
/* It must not use the leaf's variables. After one such use, GCC 16.2 overlooks an unlisted
 * variable, and reads it through a static chain that nothing has set. */
#define FJ_INLINE_FUNCTION_(name, ...)                                                             \
    __attribute__((always_inline)) inline fj_use_FJ_STOP_instead_of_return_ name(__VA_ARGS__)

#endif
#endif
#endif
