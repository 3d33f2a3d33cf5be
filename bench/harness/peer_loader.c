/* Loads in-process peers. Each runtime is a module with local symbols, so that libgomp and
 * libomp can coexist. */
#include "internal.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#ifdef BENCH_NEWER_LIBSTDCXX
/* Every module uses the first libstdc++ that is loaded, and the newer peers need their own.
 * hwloc's plug-ins would otherwise load the system's. */
[[gnu::constructor]] static void load_newer_libstdcxx(void)
{
    dlopen(BENCH_NEWER_LIBSTDCXX, RTLD_NOW);
}
#endif

bench_fn *bench_find_peer(const char *runtime, const char *function)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s-%s.so", runtime, BENCH_ISA);
    const char *path = bench_get_sibling_path(name);
    if (access(path, F_OK) != 0)
        return nullptr;
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, function) : nullptr;
    if (!symbol)
        bench_fail("%s", dlerror());
    bench_fn *peer;
    memcpy(&peer, &symbol, sizeof peer);
    return peer;
}
