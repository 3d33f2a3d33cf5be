/* Loads and runs each plug-in that the arguments name, and keeps them all loaded. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        int (*run_plugin)(int queued_task_count);
        *(void **)&run_plugin = plugin ? dlsym(plugin, "plugin_run") : nullptr;
        if (!run_plugin || run_plugin(0) != 0) {
            fprintf(stderr, "plug-in %d: %s\n", i, run_plugin ? "wrong result" : dlerror());
            return EXIT_FAILURE;
        }
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
