/* The whole programs without OpenMP's threads, which are also the oracles. */

#define PROGRAM(name) PEER(name)
#define SCHEDULE static
#include "program_template.h"
