// The applications without OpenMP's threads, which are also the oracles.
#include "application_openmp.cpp" // NOLINT(bugprone-suspicious-include)
