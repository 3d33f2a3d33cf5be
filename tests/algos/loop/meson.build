suites += {'tiles': files('tiles.c')}
suites += {'loop-macros': files('macros.c')}
