/* The code that FJ_FOR, FJ_FOR_2D and FJ_FOR_REDUCE expand to, and the functions that it calls. */
#ifndef FJ_DETAIL_LOOP_EXPANSION_H
#define FJ_DETAIL_LOOP_EXPANSION_H

/* The expansion uses language extensions and redeclares names, which the user's warning options
 * must not report. The body keeps its warnings. */
#pragma GCC system_header

#include <fj/detail/loop_closure.h>
#include <fj/detail/preprocessor.h>
#include <fj/loop.h>

/* The independent accumulators of each reduction variable. A long block has more, because the
 * compiler tests a body's pointers for overlap once for each strip of lanes. */
enum { FJ_LANE_COUNT_ = 8, FJ_MAX_LANE_COUNT_ = 32 };

/* A reduction's range, split into blocks, each with one element of `partials`. */
typedef struct fj_loop_blocks_ {
    fj_range range;
    size_t block_length;
    void *partials;
    int has_wide_strips;
} fj_loop_blocks_;

FJ_API int fj_run_loop_(size_t begin, size_t end, fj_loop_callback_ leaf, const fj_opts *opts);

/* `axes` has the rows and the columns. The leaf gets offsets in row-major order. */
FJ_API int fj_run_loop_2d_(const fj_range *axes, fj_loop_callback_ leaf, const fj_opts *opts);

/* Completes `blocks` from its range. `fold` gets ranges of blocks, in parallel. On success,
 * `combine` then gets all of them, on the caller. */
FJ_API int fj_run_loop_reduction_(fj_loop_blocks_ *blocks, size_t partial_size,
                                  fj_loop_callback_ fold, fj_loop_callback_ combine,
                                  const fj_opts *opts);

/* Never defined: a call is a compile error unless it is unreachable. */
void fj_reject_break_(void)
    __attribute__((error("break cannot leave a parallel loop: use continue or FJ_STOP(status)")));

/* The macros are statement fragments, which clang-format misparses. */
/* clang-format off */
#ifdef FJ_HAS_LOOP_MACROS_

/* ---- Captures ---- */

#define FJ_CHECK_CAPTURES_(captures)                                                               \
    FJ_ASSERT_(FJ_IS_LIST_(captures),                                                              \
               "the body must follow a parenthesized list of variables, such as (x, y) or ()")     \
    FJ_ASSERT_(!FJ_EXCEEDS_64_(captures),                                                          \
               "at most 64 variables can be listed: put some in a struct")                         \
    FJ_MAP_(FJ_CHECK_NAME_, captures)
#define FJ_CHECK_NAME_(name)                                                                       \
    FJ_ASSERT_(!__builtin_strchr(#name, '.') && !__builtin_strchr(#name, '>') &&                   \
               !__builtin_strchr(#name, '['),                                                      \
               #name " is not the name of a variable: copy it to a local variable first")
#define FJ_CAPTURE_MEMBER_(name) FJ_VALUE_TYPE_(name) fj_##name;
#define FJ_CAPTURE_VALUE_(name) name,
#define FJ_CAPTURE_COPY_(name) FJ_DECLARE_COPY_(name, fj_in_->fj_##name)

/* `state` declares the member state_, and the last arguments initialize it. */
#define FJ_DECLARE_CONTEXT_(captures, state, ...)                                                  \
    FJ_CHECK_CAPTURES_(captures)                                                                   \
    typedef struct fj_context_ {                                                                   \
        FJ_CONTEXT_HEADER_                                                                         \
        state;                                                                                     \
        FJ_MAP_(FJ_CAPTURE_MEMBER_, captures)                                                      \
    } fj_context_;                                                                                 \
    fj_context_ fj_values_ =                                                                       \
        {FJ_CONTEXT_HEADER_VALUE_ __VA_ARGS__, FJ_MAP_(FJ_CAPTURE_VALUE_, captures)};

/* ---- The body ---- */

/* Pasting gives the name the index's source location, so GCC reports it outside a system header. */
#define FJ_LEAF_NAME_(index) index##_loop_must_list_each_local_variable_it_uses
#define FJ_CONTEXT_PARAMETER_ __attribute__((unused)) fj_context_ *fj_in_
#define FJ_SIZE_(value) ((size_t)(value))
#define FJ_MIN_SIZE_(a, b) ((a) < (b) ? (a) : (b))
#define FJ_RANGE_(begin, end) {FJ_SIZE_(begin), FJ_SIZE_(end)}

#define FJ_BEGIN_COPIES_                                                                           \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"")
#define FJ_END_COPIES_ _Pragma("GCC diagnostic pop")
#define FJ_DECLARE_INDEX_(index, value) __attribute__((unused)) const size_t index = value;

/* `continue` and the end of the body both evaluate the condition. Only `break` skips it. */
#define FJ_BEGIN_BODY_ do {
#define FJ_END_BODY_                                                                               \
    ; } while (({ goto fj_next_index_; false; }));                                                 \
    fj_reject_break_();                                                                            \
    fj_next_index_:;
#define FJ_RETURN_OK_ return (fj_use_FJ_STOP_instead_of_return_){FJ_OK};

#define FJ_LOOP_(opts, index, begin, end, captures, ...)                                           \
    __extension__({                                                                                \
        FJ_DECLARE_CONTEXT_(captures, char state_, 0)                                              \
        FJ_BEGIN_LEAF_(FJ_LEAF_NAME_(index))                                                       \
        FJ_INLINE_FUNCTION_(fj_body_, FJ_CONTEXT_PARAMETER_, size_t fj_begin_, size_t fj_end_) {   \
            FJ_BEGIN_COPIES_ FJ_MAP_(FJ_CAPTURE_COPY_, captures) FJ_END_COPIES_                    \
            for (size_t fj_index_ = fj_begin_; fj_index_ < fj_end_; fj_index_++) {                 \
                FJ_DECLARE_INDEX_(index, fj_index_)                                                \
                FJ_BEGIN_BODY_ __VA_ARGS__ FJ_END_BODY_                                            \
            }                                                                                      \
            FJ_RETURN_OK_                                                                          \
        };                                                                                         \
        return fj_body_(fj_in_, fj_begin_, fj_end_).status_;                                       \
        FJ_END_LEAF_(FJ_LEAF_NAME_(index))                                                         \
        FJ_FINISH_(fj_run_loop_(begin, end, FJ_CALLBACK_(FJ_LEAF_NAME_(index)), opts));            \
    })

#define FJ_LOOP_2D_(opts, row, row_begin, row_end, column, column_begin, column_end, captures,     \
                    ...)                                                                           \
    __extension__({                                                                                \
        FJ_DECLARE_CONTEXT_(captures, fj_range state_[2],                                          \
                            {FJ_RANGE_(row_begin, row_end), FJ_RANGE_(column_begin, column_end)})  \
        FJ_BEGIN_LEAF_(FJ_LEAF_NAME_(row))                                                         \
        FJ_INLINE_FUNCTION_(fj_body_, FJ_CONTEXT_PARAMETER_, size_t fj_begin_, size_t fj_end_) {   \
            FJ_BEGIN_COPIES_ FJ_MAP_(FJ_CAPTURE_COPY_, captures) FJ_END_COPIES_                    \
            const fj_range fj_columns_ = fj_in_->state_[1];                                        \
            const size_t fj_width_ = fj_columns_.end - fj_columns_.begin;                          \
            size_t fj_row_ = fj_in_->state_[0].begin + fj_begin_ / fj_width_;                      \
            size_t fj_first_ = fj_columns_.begin + fj_begin_ % fj_width_;                          \
            for (size_t fj_rest_ = fj_end_ - fj_begin_; fj_rest_; fj_row_++,                       \
                 fj_first_ = fj_columns_.begin) {                                                  \
                const size_t fj_count_ = FJ_MIN_SIZE_(fj_rest_, fj_columns_.end - fj_first_);      \
                fj_rest_ -= fj_count_;                                                             \
                for (size_t fj_offset_ = 0; fj_offset_ < fj_count_; fj_offset_++) {                \
                    FJ_DECLARE_INDEX_(row, fj_row_)                                                \
                    FJ_DECLARE_INDEX_(column, fj_first_ + fj_offset_)                              \
                    FJ_BEGIN_BODY_ __VA_ARGS__ FJ_END_BODY_                                        \
                }                                                                                  \
            }                                                                                      \
            FJ_RETURN_OK_                                                                          \
        };                                                                                         \
        return fj_body_(fj_in_, fj_begin_, fj_end_).status_;                                       \
        FJ_END_LEAF_(FJ_LEAF_NAME_(row))                                                           \
        FJ_FINISH_(fj_run_loop_2d_(fj_values_.state_, FJ_CALLBACK_(FJ_LEAF_NAME_(row)), opts));    \
    })

/* ---- Reductions ----
 *
 * A block is strip-mined: index k of each strip updates lane k, so a strip has no loop-carried
 * dependence and vectorizes without reassociation. The lanes are then combined pairwise, and the
 * indices after the last strip update the result. The caller combines the blocks in order, in
 * pairs, which halves the dependency chain. */

#define FJ_OPERATION_sum , FJ_SUM_
#define FJ_OPERATION_min , FJ_MIN_
#define FJ_OPERATION_max , FJ_MAX_
/* Minimum and maximum are idempotent, so the variable's initial value serves as their identity. */
#define FJ_SUM_IDENTITY_(initial) 0
#define FJ_MIN_IDENTITY_(initial) initial
#define FJ_MAX_IDENTITY_(initial) initial
#define FJ_SUM_COMBINE_(a, b) a += b;
#define FJ_MIN_COMBINE_(a, b) a = ((b < a) | (b != b)) ? b : a;
#define FJ_MAX_COMBINE_(a, b) a = ((b > a) | (b != b)) ? b : a;

#define FJ_IS_OPERATION_(op) FJ_PROBE_(FJ_IS_OPERATION_##op)
#define FJ_IS_OPERATION_sum , 1
#define FJ_IS_OPERATION_min , 1
#define FJ_IS_OPERATION_max , 1
/* An unknown operation expands as a sum, so that only its assertion fails. */
#define FJ_DISPATCH_(op, method)                                                                   \
    FJ_CONCAT_(FJ_CALL_(FJ_SECOND_, FJ_OPERATION_##op, FJ_SUM_, ), method)

/* Applies `macro` to the operation and the variable, unless the reduction is malformed. */
#define FJ_SPLIT_(macro, reduction)                                                                \
    FJ_CONCAT_(FJ_SPLIT_IF_, FJ_IS_LIST_(reduction))(macro, reduction)
#define FJ_SPLIT_IF_0(macro, reduction)
#define FJ_SPLIT_IF_1(macro, reduction) macro reduction

#define FJ_CHECK_REDUCTION_(r)                                                                     \
    FJ_ASSERT_(FJ_IS_LIST_(r), "each reduction needs its own parentheses, as in ((sum, total))")   \
    FJ_SPLIT_(FJ_CHECK_OPERANDS_, r)
#define FJ_CHECK_OPERANDS_(op, v)                                                                  \
    FJ_ASSERT_(FJ_IS_OPERATION_(op), "the reduction operation " #op " is not sum, min or max")     \
    FJ_CHECK_NAME_(v)                                                                              \
    FJ_ASSERT_(FJ_IS_ARITHMETIC_(v),                                                               \
               "the reduction variable " #v " does not have an arithmetic type")                   \
    FJ_ASSERT_(!FJ_IS_CONST_(v), "the reduction variable " #v " is const")

#define FJ_TOTAL_MEMBER_(r) FJ_SPLIT_(FJ_TOTAL_MEMBER_OF_, r)
#define FJ_TOTAL_MEMBER_OF_(op, v) FJ_VALUE_TYPE_(v) fj_##v;
#define FJ_LANES_MEMBER_(r) FJ_SPLIT_(FJ_LANES_MEMBER_OF_, r)
#define FJ_LANES_MEMBER_OF_(op, v) FJ_VALUE_TYPE_(v) fj_##v[FJ_WIDE_COUNT_];
#define FJ_TOTAL_VALUE_(r) FJ_SPLIT_(FJ_TOTAL_VALUE_OF_, r)
#define FJ_TOTAL_VALUE_OF_(op, v) v,
#define FJ_RESET_LANE_(r) FJ_SPLIT_(FJ_RESET_LANE_OF_, r)
#define FJ_RESET_LANE_OF_(op, v)                                                                   \
    fj_lanes_.fj_##v[fj_lane_] = FJ_DISPATCH_(op, IDENTITY_)(fj_state_.totals.fj_##v);
#define FJ_LOAD_LANE_(r) FJ_SPLIT_(FJ_LOAD_LANE_OF_, r)
#define FJ_LOAD_LANE_OF_(op, v)                                                                    \
    __typeof__(fj_in_->state_.totals.fj_##v) v = fj_lanes_->fj_##v[fj_lane_];
#define FJ_STORE_LANE_(r) FJ_SPLIT_(FJ_STORE_LANE_OF_, r)
#define FJ_STORE_LANE_OF_(op, v) fj_next_lanes_->fj_##v[fj_lane_] = v;
#define FJ_COPY_LANE_(r) FJ_SPLIT_(FJ_COPY_LANE_OF_, r)
#define FJ_COPY_LANE_OF_(op, v) fj_lanes_->fj_##v[fj_lane_] = fj_next_lanes_->fj_##v[fj_lane_];
#define FJ_COMBINE_LANES_(r) FJ_SPLIT_(FJ_COMBINE_LANES_OF_, r)
#define FJ_COMBINE_LANES_OF_(op, v)                                                                \
    FJ_DISPATCH_(op, COMBINE_)(fj_lanes_.fj_##v[fj_lane_], fj_lanes_.fj_##v[fj_lane_ + fj_half_])
#define FJ_STORE_PARTIAL_(r) FJ_SPLIT_(FJ_STORE_PARTIAL_OF_, r)
#define FJ_STORE_PARTIAL_OF_(op, v) fj_partials_[fj_block_].fj_##v = fj_lanes_.fj_##v[0];
#define FJ_COMPLETE_PAIR_(r) FJ_SPLIT_(FJ_COMPLETE_PAIR_OF_, r)
#define FJ_COMPLETE_PAIR_OF_(op, v)                                                                \
    FJ_DISPATCH_(op, COMBINE_)(fj_pair_.fj_##v, fj_partials_[fj_block_ + 1].fj_##v)
#define FJ_COMBINE_PAIR_(r) FJ_SPLIT_(FJ_COMBINE_PAIR_OF_, r)
#define FJ_COMBINE_PAIR_OF_(op, v) FJ_DISPATCH_(op, COMBINE_)(fj_totals_.fj_##v, fj_pair_.fj_##v)
#define FJ_STORE_RESULT_(r) FJ_SPLIT_(FJ_STORE_RESULT_OF_, r)
#define FJ_STORE_RESULT_OF_(op, v) v = fj_values_.state_.totals.fj_##v;

/* A loop over lanes must reach the vectorizer before it is unrolled completely. It must not be
 * declared free of dependences (ivdep, assume_safety): lanes would share a body's local arrays. */
#ifdef __clang__
/* Clang reports a body that cannot vectorize at the start of its leaf, or with -g at the end of the
 * macro, so a pop would undo this. */
#define FJ_IGNORE_FAILED_VECTORIZATION_ _Pragma("clang diagnostic ignored \"-Wpass-failed\"")
#define FJ_VECTORIZE_STRIP_                                                                        \
    _Pragma("clang loop vectorize(enable) vectorize_width(8) unroll(disable)")
#define FJ_VECTORIZE_HALVING_
/* Clang would turn a minimum that is updated in place into a masked store, which is slow. */
#define FJ_BEGIN_STRIP_ fj_lanes_type_ fj_next_lanes_[1];
#define FJ_END_STRIP_(reductions) FJ_FOR_EACH_LANE_(fj_width_) { FJ_MAP_(FJ_COPY_LANE_, reductions) }
#else
#define FJ_IGNORE_FAILED_VECTORIZATION_
#define FJ_VECTORIZE_STRIP_ _Pragma("GCC unroll 4")
#define FJ_VECTORIZE_HALVING_ _Pragma("GCC unroll 2")
#define FJ_BEGIN_STRIP_ fj_lanes_type_ *const fj_next_lanes_ = fj_lanes_;
#define FJ_END_STRIP_(reductions)
#endif
/* As many lanes as take 256 bytes, which is half of AVX2's registers. */
#define FJ_WIDE_COUNT_                                                                             \
    (sizeof(fj_totals_type_) <= 8    ? (size_t)FJ_MAX_LANE_COUNT_                                  \
     : sizeof(fj_totals_type_) <= 16 ? (size_t)FJ_MAX_LANE_COUNT_ / 2                              \
                                     : (size_t)FJ_LANE_COUNT_)
#define FJ_FOR_EACH_LANE_(count) for (size_t fj_lane_ = 0; fj_lane_ < (count); fj_lane_++)

#define FJ_DECLARE_REDUCTION_TYPES_(reductions)                                                    \
    FJ_ASSERT_(FJ_HAS_ITEMS_(reductions) && !FJ_EXCEEDS_64_(reductions),                           \
               "the body must follow a list of 1 to 64 reductions, such as ((sum, a), (max, b))")  \
    FJ_MAP_(FJ_CHECK_REDUCTION_, reductions)                                                       \
    typedef struct fj_totals_type_ { FJ_MAP_(FJ_TOTAL_MEMBER_, reductions) } fj_totals_type_;      \
    typedef struct fj_lanes_type_ { FJ_MAP_(FJ_LANES_MEMBER_, reductions) } fj_lanes_type_;        \
    typedef struct fj_state_type_ {                                                                \
        fj_loop_blocks_ blocks;                                                                    \
        fj_totals_type_ totals;                                                                    \
    } fj_state_type_;

/* The statements of the leaf that folds blocks [fj_begin_, fj_end_) with fj_body_. */
#define FJ_FOLD_BLOCKS_(reductions)                                                                \
    const fj_state_type_ fj_state_ = fj_in_->state_;                                               \
    fj_totals_type_ *fj_partials_ = (fj_totals_type_ *)fj_state_.blocks.partials;                  \
    if (FJ_WIDE_COUNT_ > FJ_LANE_COUNT_ && fj_state_.blocks.has_wide_strips)                       \
        FJ_FOLD_IN_STRIPS_(reductions, FJ_WIDE_COUNT_)                                             \
    else                                                                                           \
        FJ_FOLD_IN_STRIPS_(reductions, FJ_LANE_COUNT_)                                             \
    return FJ_OK;
#define FJ_FOLD_IN_STRIPS_(reductions, width)                                                      \
    for (size_t fj_block_ = fj_begin_; fj_block_ < fj_end_; fj_block_++) {                         \
        const size_t fj_first_ =                                                                   \
            fj_state_.blocks.range.begin + fj_block_ * fj_state_.blocks.block_length;              \
        const size_t fj_count_ =                                                                   \
            FJ_MIN_SIZE_(fj_state_.blocks.block_length, fj_state_.blocks.range.end - fj_first_);   \
        const size_t fj_tail_ = fj_count_ % width;                                                 \
        fj_lanes_type_ fj_lanes_;                                                                  \
        int fj_status_;                                                                            \
        if (fj_count_ < width) {                                                                   \
            FJ_FOR_EACH_LANE_(1) { FJ_MAP_(FJ_RESET_LANE_, reductions) }                           \
        } else {                                                                                   \
            FJ_FOR_EACH_LANE_(width) { FJ_MAP_(FJ_RESET_LANE_, reductions) }                       \
            fj_status_ =                                                                           \
                fj_body_(fj_in_, &fj_lanes_, fj_first_, fj_count_ / width, width).status_;         \
            if (fj_status_)                                                                        \
                return fj_status_;                                                                 \
            FJ_HALVE_LANES_(reductions, width, 16)                                                 \
            FJ_HALVE_LANES_(reductions, width, 8)                                                  \
            FJ_HALVE_LANES_(reductions, width, 4)                                                  \
            FJ_HALVE_LANES_(reductions, width, 2)                                                  \
            FJ_HALVE_LANES_(reductions, width, 1)                                                  \
        }                                                                                          \
        fj_status_ =                                                                               \
            fj_body_(fj_in_, &fj_lanes_, fj_first_ + fj_count_ - fj_tail_, fj_tail_, 1).status_;   \
        if (fj_status_)                                                                            \
            return fj_status_;                                                                     \
        FJ_MAP_(FJ_STORE_PARTIAL_, reductions)                                                     \
    }
#define FJ_HALVE_LANES_(reductions, width, half)                                                   \
    if (half < width) {                                                                            \
        const size_t fj_half_ = half;                                                              \
        FJ_VECTORIZE_HALVING_                                                                      \
        FJ_FOR_EACH_LANE_(fj_half_) { FJ_MAP_(FJ_COMBINE_LANES_, reductions) }                     \
    }

#define FJ_REDUCTION_(opts, index, begin, end, captures, reductions, ...)                          \
    __extension__({                                                                                \
        FJ_IGNORE_FAILED_VECTORIZATION_                                                            \
        FJ_DECLARE_REDUCTION_TYPES_(reductions)                                                    \
        FJ_DECLARE_CONTEXT_(captures, fj_state_type_ state_,                                       \
            {{FJ_RANGE_(begin, end), 0, NULL, 0}, {FJ_MAP_(FJ_TOTAL_VALUE_, reductions)}})         \
        FJ_BEGIN_LEAF_(FJ_LEAF_NAME_(index))                                                       \
        FJ_INLINE_FUNCTION_(fj_body_, FJ_CONTEXT_PARAMETER_, fj_lanes_type_ *fj_lanes_,            \
                            size_t fj_first_, size_t fj_strip_count_, size_t fj_width_) {          \
            FJ_BEGIN_COPIES_ FJ_MAP_(FJ_CAPTURE_COPY_, captures) FJ_END_COPIES_                    \
            for (size_t fj_strip_ = 0; fj_strip_ < fj_strip_count_; fj_strip_++) {                 \
                FJ_BEGIN_STRIP_                                                                    \
                FJ_VECTORIZE_STRIP_                                                                \
                FJ_FOR_EACH_LANE_(fj_width_) {                                                     \
                    FJ_BEGIN_COPIES_ FJ_MAP_(FJ_LOAD_LANE_, reductions) FJ_END_COPIES_             \
                    FJ_DECLARE_INDEX_(index, fj_first_ + fj_strip_ * fj_width_ + fj_lane_)         \
                    FJ_BEGIN_BODY_ __VA_ARGS__ FJ_END_BODY_                                        \
                    FJ_MAP_(FJ_STORE_LANE_, reductions)                                            \
                }                                                                                  \
                FJ_END_STRIP_(reductions)                                                          \
            }                                                                                      \
            FJ_RETURN_OK_                                                                          \
        };                                                                                         \
        FJ_FOLD_BLOCKS_(reductions)                                                                \
        FJ_END_LEAF_(FJ_LEAF_NAME_(index))                                                         \
        FJ_BEGIN_LEAF_(fj_combine_)                                                                \
        const fj_totals_type_ *fj_partials_ = (fj_totals_type_ *)fj_in_->state_.blocks.partials;   \
        fj_totals_type_ fj_totals_ = fj_in_->state_.totals;                                        \
        for (size_t fj_block_ = fj_begin_; fj_block_ < fj_end_; fj_block_ += 2) {                  \
            fj_totals_type_ fj_pair_ = fj_partials_[fj_block_];                                    \
            if (fj_block_ + 1 < fj_end_) {                                                         \
                FJ_MAP_(FJ_COMPLETE_PAIR_, reductions)                                             \
            }                                                                                      \
            FJ_MAP_(FJ_COMBINE_PAIR_, reductions)                                                  \
        }                                                                                          \
        fj_in_->state_.totals = fj_totals_;                                                        \
        return FJ_OK;                                                                              \
        FJ_END_LEAF_(fj_combine_)                                                                  \
        const int fj_result_ = FJ_FINISH_(fj_run_loop_reduction_(                                  \
            &fj_values_.state_.blocks, sizeof(fj_totals_type_),                                    \
            FJ_CALLBACK_(FJ_LEAF_NAME_(index)), FJ_CALLBACK_(fj_combine_), opts));                 \
        if (fj_result_ == FJ_OK) {                                                                 \
            FJ_MAP_(FJ_STORE_RESULT_, reductions)                                                  \
        }                                                                                          \
        fj_result_;                                                                                \
    })

#else

#define FJ_LOOP_(...)                                                                              \
    __extension__({                                                                                \
        _Static_assert(0, "with Clang, FJ_FOR and its variants need the option -fblocks");         \
        FJ_EINVAL;                                                                                 \
    })
#define FJ_LOOP_2D_ FJ_LOOP_
#define FJ_REDUCTION_ FJ_LOOP_

#endif
#endif
