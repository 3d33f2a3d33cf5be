/** @file
 * Version, status codes and error messages. */
#ifndef FJ_BASE_H
#define FJ_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** @cond */
#ifdef __cplusplus
#define FJ_API extern "C" __attribute__((visibility("default")))
#else
#define FJ_API extern __attribute__((visibility("default")))
#endif
/** @endcond */

#define FJ_VERSION_MAJOR 0 /**< Rises when programs must change. */
#define FJ_VERSION_MINOR 2 /**< Rises when features are added. */
#define FJ_VERSION_PATCH 0 /**< Rises for fixes alone. */
#define FJ_VERSION "0.2.0" /**< The version of these headers, as text. */

/** The version of the library that is running, in the form of #FJ_VERSION. */
FJ_API const char *fj_version(void);

/* clang-format off */
/** What a call returns, unless a callback stopped it with a nonzero value of its own. */
#ifdef __cplusplus
/* Not enumerators, so that a lambda that returns one has the return type int. */
constexpr int
#else
enum {
#endif
    FJ_OK = 0,            /**< Success. */
    FJ_EINVAL = -1001,    /**< A bad argument. Nothing was written. */
    FJ_ENOMEM = -1002,    /**< Memory ran out. */
    FJ_EOVERFLOW = -1003, /**< An integer result does not fit its type. */
    FJ_ERANGE = -1004,    /**< A value or index is out of range, or an output is too short. */
    FJ_EEMPTY = -1005,    /**< The operation has no result for so few values. */
    FJ_ECANCELED = -1006, /**< A cancel token or a shutdown stopped the work. */
    FJ_EREJECTED = -1007, /**< The pool is saturated. */
    FJ_ESHUTDOWN = -1008, /**< The pool takes no more work. */
    FJ_ETIMEDOUT = -1009  /**< A wait timed out. */
#ifndef __cplusplus
}
#endif
    ;
/* clang-format on */

/** A short fixed text for @p status. Never NULL. */
FJ_API const char *fj_strerror(int status);

/** The calling thread's last failure, naming the function, the argument and the cause. It is empty
 * before the first, and stays until the next. If a callback returns the status of a nested call
 * that failed, the outer call's text is that of the nested one, on whichever thread it ran. */
FJ_API const char *fj_last_error(void);

#endif
