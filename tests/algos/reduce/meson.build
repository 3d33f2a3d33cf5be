suites += {'reduce': files('arguments.c', 'edge_cases.c', 'exact.c', 'oracle.c', 'overflow.c',
                           'properties.c', 'reduce_with.c', 'scaling.c', 'segments.c')}
