/* Runs on an emulated CPU: checks that dispatch selects the tier named by argv[1], and that the
 * sort kernels of that tier work. */
#include <fj.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    enum { KEY_COUNT = 100000 };
    static uint32_t keys[KEY_COUNT];
    if (argc != 2 || strcmp(fj_isa(), argv[1]) != 0) {
        fprintf(stderr, "dispatch selected the unexpected tier %s\n", fj_isa());
        return EXIT_FAILURE;
    }
    for (uint32_t i = 0; i < KEY_COUNT; i++)
        keys[i] = i * 2654435761U;
    int status = fj_sort(FJ_ARRAY(keys, KEY_COUNT), nullptr);
    size_t inversion_count = 0;
    for (size_t i = 1; i < KEY_COUNT; i++)
        inversion_count += keys[i - 1] > keys[i];
    printf("fj_sort returned %d, with %zu inversions\n", status, inversion_count);
    return status == FJ_OK && inversion_count == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
