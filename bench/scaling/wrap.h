/* Declarations for the linker's --wrap option. */
#ifndef SCALING_WRAP_H
#define SCALING_WRAP_H

/* Other files' calls of NAME go to wrap_NAME, and real_NAME is the original. */
#define WRAP(name)                                                                                 \
    typeof(name) real_##name __asm__("__real_" #name);                                             \
    typeof(name) wrap_##name __asm__("__wrap_" #name)

#endif
