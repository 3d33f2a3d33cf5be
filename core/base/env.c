/* Parses environment variables, and warns about invalid values. */
#include "core/base/env.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/cancellation.h"
#include "core/base/text.h"

#define WHITESPACE " \t\r\n"

const char *fj_get_env(const char *name)
{
    const char *value = secure_getenv(name);
    return value && value[strspn(value, WHITESPACE)] ? value : nullptr;
}

/* `name` must be a static string. */
static void warn_once(const char *name, const char *value, const char *expected)
{
    static _Atomic(const char *) warned_names[8];
    for (size_t i = 0; i < sizeof warned_names / sizeof *warned_names; i++) {
        const char *warned_name = nullptr;
        if (atomic_compare_exchange_strong(&warned_names[i], &warned_name, name))
            break;
        if (strcmp(warned_name, name) == 0)
            return;
    }
    FJ_SCOPED_NO_CANCELLATION;
    fprintf(stderr, "libfj: ignoring %s=%s: expected %s\n", name, value, expected);
}

bool fj_get_env_number(const char *name, unsigned min, unsigned max, bool is_list, unsigned *number)
{
    const char *value = fj_get_env(name);
    if (!value)
        return false;
    char *end;
    int saved_errno = errno;
    long parsed = strtol(value, &end, 10);
    errno = saved_errno;
    char terminator = end[strspn(end, WHITESPACE)];
    if (end != value && (terminator == '\0' || (is_list && terminator == ',')) && parsed >= min &&
        parsed <= max) {
        *number = (unsigned)parsed;
        return true;
    }
    char expected[64];
    snprintf(expected, sizeof expected, "an integer from %u to %u", min, max);
    warn_once(name, value, expected);
    return false;
}

unsigned fj_get_env_choice(const char *name, const char *const *choices, unsigned count,
                           unsigned fallback)
{
    const char *value = fj_get_env(name);
    if (!value)
        return fallback;
    const char *token = value + strspn(value, WHITESPACE);
    char expected[96];
    fj_text list = fj_text_begin(expected, sizeof expected);
    for (unsigned i = 0; i < count; i++) {
        size_t length = strlen(choices[i]);
        if (strncasecmp(token, choices[i], length) == 0 &&
            token[length + strspn(token + length, WHITESPACE)] == '\0')
            return i;
        fj_text_add(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", choices[i]);
    }
    warn_once(name, value, expected);
    return fallback;
}

bool fj_get_env_switch(const char *name)
{
    /* Odd indices mean true. */
    static const char *const choices[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    return fj_get_env_choice(name, choices, sizeof choices / sizeof *choices, 0) % 2;
}
