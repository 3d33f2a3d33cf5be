/* The whole programs with each OpenMP schedule. A schedule chosen at run time would be slower. */

#define PROGRAM(name) PEER(name##_static)
#define SCHEDULE static
#include "program_template.h"

#define PROGRAM(name) PEER(name##_dynamic)
#define SCHEDULE dynamic, n / 64 + 1
#include "program_template.h" /* NOLINT(readability-duplicate-include) */

#define PROGRAM(name) PEER(name##_guided)
#define SCHEDULE guided, n / 256 + 1
#include "program_template.h" /* NOLINT(readability-duplicate-include) */
