/* Settings from environment variables. Case and surrounding whitespace are ignored. An invalid
 * value is ignored too, with one warning on stderr for each variable. */
#ifndef FJ_BASE_ENV_H
#define FJ_BASE_ENV_H

/* Returns nullptr if the variable is unset or blank, and in a set-user-ID program. */
const char *fj_get_env(const char *name);

/* Stores an integer from `min` to `max` in `*number`, or returns false. With `is_list`, the value
 * may be a comma-separated list, of which the first entry is used. */
bool fj_get_env_number(const char *name, unsigned min, unsigned max, bool is_list,
                       unsigned *number);

/* The index in `choices` of the value, or `fallback` if it is unset or invalid. */
unsigned fj_get_env_choice(const char *name, const char *const *choices, unsigned count,
                           unsigned fallback);

/* True for 1, true, yes and on. */
bool fj_get_env_switch(const char *name);

#endif
