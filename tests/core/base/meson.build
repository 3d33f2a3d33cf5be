test('base',
  executable('test-base', 'cancellation.c', 'scratch.c', 'topology.c', 'trace.c',
    c_args: algos_args,
    link_with: algos_parts + [core_part],
    kwargs: test_settings + {
      'link_args': test_settings['link_args'] + ['-Wl,--wrap=hwloc_topology_init'],
    }),
  suite: 'check',
  timeout: 1800)
