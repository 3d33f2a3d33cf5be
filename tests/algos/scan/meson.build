suites += {'scan': files('extended_range.c', 'filter.c', 'find.c', 'look_back.c', 'nonzero.c',
                         'oracle.c', 'rounding.c', 'scan.c', 'scan_with.c', 'segments.c',
                         'unwinding.c')}
