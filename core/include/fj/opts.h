/** @file
 * Options that every loop and array call takes. */
#ifndef FJ_OPTS_H
#define FJ_OPTS_H

#include <fj/base.h>

/** A set of worker threads. See fj_pool_create(). */
typedef struct fj_pool fj_pool;

/** Stops the calls and tasks that were given it with #FJ_ECANCELED. Initialize it to zero. */
typedef struct fj_cancel {
    int requested_; /**< Private. */
} fj_cancel;

/** Asks the work that holds @p token to stop. Safe from any thread and from a signal handler. */
FJ_API void fj_cancel_request(fj_cancel *token);

/** Whether @p token is set, for a long callback to poll. NULL is never set. */
FJ_API bool fj_cancel_requested(const fj_cancel *token);

/** Clears @p token for use with new work. */
FJ_API void fj_cancel_reset(fj_cancel *token);

/** Bits of fj_opts::flags. Each call says which it takes, and rejects the others. */
enum {
    FJ_ANY_ORDER = 1 << 8,     /**< Allow any summation order where that is faster. */
    FJ_SKIP_NAN = 1 << 9,      /**< Skip NaNs. */
    FJ_WRAP = 1 << 10,         /**< Wrap an integer result that does not fit. */
    FJ_EXCLUSIVE = 1 << 11,    /**< A scan's output excludes its own element. */
    FJ_DESCENDING = 1 << 12,   /**< Sort in descending order. */
    FJ_CLAMP = 1 << 13,        /**< Count values outside the bins in the end bins. */
    FJ_DROP_OUTSIDE = 1 << 14, /**< Values outside the bins are no error. */
    FJ_ACCUMULATE = 1 << 15,   /**< Add to the output, for data that arrives in chunks. */
    FJ_PER_ROW = 1 << 16,      /**< Treat each row of a 2-D view on its own. */
    FJ_PER_COLUMN = 1 << 17,   /**< Treat each column of a 2-D view on its own. */
    FJ_EXACT = 1 << 18,        /**< Round a sum or mean once, from its exact value. */
    FJ_UPPER_BOUND = 1 << 19   /**< Search for the first element above each query. */
};

/** Options for one call. Zero in a field, or a NULL pointer, means the default. */
typedef struct fj_opts {
    /** NULL: the pool this thread is working in, else the common pool. */
    fj_pool *pool;
    /** Such as #FJ_SKIP_NAN. */
    unsigned flags;
    /** The most threads on this call, the caller included. 0: no limit. */
    unsigned max_workers;
    /** A fixed leaf length, rounded up to a multiple of the block where results combine. 0: tuned.
     */
    size_t grain;
    /** Runs on the caller's thread, between its leaves, about ten times a second. A nonzero value
     * stops the call and is returned. */
    int (*progress)(double fraction, void *ctx);
    /** Passed to #progress. */
    void *progress_ctx;
    /** When set, the call stops with #FJ_ECANCELED. */
    const fj_cancel *cancel;
    /** Bytes of private memory for each slot: see fj_get_scratch(). 0: none. */
    size_t scratch_size;
    /** For later versions. Leave it zero. */
    uint64_t reserved[1];
} fj_opts;

#ifdef __cplusplus
/** @cond */
/* NOLINTBEGIN(misc-non-private-member-variables-in-classes,misc-unconventional-assign-operator) */
/* Turns each designator into an assignment, and chains them. C++ lacks designators before C++20,
 * and then fixes their order. */
struct fj_opts_builder_ {
    template <class T> struct setter {
        fj_opts_builder_ *builder;
        T *member;
        fj_opts_builder_ &operator=(T value) const
        {
            *member = value;
            return *builder;
        }
    };
    fj_opts opts_ = fj_opts();
#define FJ_SETTER_(name) setter<decltype(fj_opts::name)> name = {this, &opts_.name};
    FJ_SETTER_(pool)
    FJ_SETTER_(flags)
    FJ_SETTER_(max_workers)
    FJ_SETTER_(grain)
    FJ_SETTER_(progress)
    FJ_SETTER_(progress_ctx)
    FJ_SETTER_(cancel)
    FJ_SETTER_(scratch_size)
#undef FJ_SETTER_

    /* Each use has its own Tag. Its first value gets static storage, which covers the initializer
     * of a static variable, and every evaluation whose arguments are constants. */
    template <class Tag> const fj_opts *get_address_(Tag) const
    {
        static const fj_opts first = opts_;
        return __builtin_memcmp(&first, &opts_, sizeof first) == 0 ? &first : &opts_;
    }
};
/* NOLINTEND(misc-non-private-member-variables-in-classes,misc-unconventional-assign-operator) */
#define FJ_ASSIGN_(a, b, c, d, e, f, g, h, ...) ((((((((fj_opts_builder_() a)b)c)d)e)f)g)h)
#define FJ_OPTS(...) FJ_ASSIGN_(__VA_ARGS__, , , , , , , , ).get_address_([] {})
/** @endcond */
#else
/** A `const fj_opts *` in one expression: `FJ_OPTS(.pool = pool, .flags = FJ_SKIP_NAN)`. In C it
 * lasts to the end of the block. In C++ it lasts to the end of the statement, and for the whole
 * program if it initializes a static variable or has only constant arguments. */
#define FJ_OPTS(...) (&(const fj_opts){.reserved = {0}, __VA_ARGS__})
#endif

/** The body of a loop: handles the indices `[begin, end)`. A nonzero value stops the call. */
typedef int (*fj_range_fn)(size_t begin, size_t end, void *ctx);

/** Inside a loop body, an index for private scratch. Two bodies of one call that are in progress
 * together never share a slot, slots are assigned lowest first, and a nested call leaves the value
 * as it was. */
FJ_API unsigned fj_slot(void);

/** The bound on fj_slot() for a call with @p opts: the pool's `max_size` + 1, or `max_workers` if
 * that is set and lower. It never changes. */
FJ_API unsigned fj_slot_count(const fj_opts *opts);

/** In a callback of a call with fj_opts::scratch_size, that many bytes: private to the slot,
 * aligned to 64, zero at first use, and kept between its leaves until the call returns. Otherwise
 * NULL. */
FJ_API void *fj_get_scratch(void);

#endif
