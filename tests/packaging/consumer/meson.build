project('consumer', 'c', default_options: ['c_std=c2x', 'buildtype=debug', 'warning_level=3', 'werror=true'])
executable('consumer', 'main.c', dependencies: dependency('fj'))
