/* Option checks and cancel tokens. */
#include "core/scheduler/options.h"

#include "core/scheduler/pool_context.h"

void fj_cancel_request(fj_cancel *token)
{
    /* Pairs with the acquire in fj_cancel_requested(). */
    if (token)
        __atomic_store_n(&token->requested_, 1, __ATOMIC_RELEASE);
}

bool fj_cancel_requested(const fj_cancel *token)
{
    /* Pairs with the release in fj_cancel_request(). */
    return token && __atomic_load_n(&token->requested_, __ATOMIC_ACQUIRE);
}

void fj_cancel_reset(fj_cancel *token)
{
    if (token)
        __atomic_store_n(&token->requested_, 0, __ATOMIC_RELAXED);
}

static int reject_flags(unsigned flags, const char *function)
{
    static const char *const names[] = {
        "FJ_ANY_ORDER",  "FJ_SKIP_NAN",   "FJ_WRAP",         "FJ_EXCLUSIVE",
        "FJ_DESCENDING", "FJ_CLAMP",      "FJ_DROP_OUTSIDE", "FJ_ACCUMULATE",
        "FJ_PER_ROW",    "FJ_PER_COLUMN", "FJ_EXACT",        "FJ_UPPER_BOUND",
    };
    unsigned index = (unsigned)(__builtin_ctz(flags) - __builtin_ctz(FJ_ANY_ORDER));
    if (index >= sizeof names / sizeof *names)
        return fj_fail(FJ_EINVAL, function, "opts->flags: 0x%x is not a flag", flags);
    return fj_fail(FJ_EINVAL, function, "opts->flags: %s does not apply to this call",
                   names[index]);
}

int fj_check_options(const fj_opts *opts, unsigned allowed_flags, const char *function)
{
    if (opts->flags & ~allowed_flags)
        return reject_flags(opts->flags & ~allowed_flags, function);
    if ((opts->flags & FJ_PER_ROW) && (opts->flags & FJ_PER_COLUMN))
        return fj_fail(FJ_EINVAL, function,
                       "opts->flags: FJ_PER_ROW and FJ_PER_COLUMN exclude each other");
    if (fj_cancel_requested(opts->cancel))
        return fj_fail(FJ_ECANCELED, function, "opts->cancel was set before the call");
    return FJ_OK;
}

int fj_admit_call(fj_pool_context *storage, fj_pool *pool, const char *function)
{
    return fj_try_enter_pool(storage, pool)
               ? FJ_OK
               : fj_fail(FJ_ESHUTDOWN, function, "opts->pool is shut down");
}
