array_calls_link_args = test_settings['link_args'] + scaling_link_args
foreach name : ['fj_choose_thread_count', 'fj_should_parallelize', 'fj_update_site']
  array_calls_link_args += '-Wl,--wrap=' + name
endforeach
test('scaling',
  executable('test-scaling', 'array_calls.c',
    c_args: algos_args,
    link_with: [scaling_model] + algos_parts + [core_part],
    kwargs: test_settings + {'link_args': array_calls_link_args}),
  suite: 'check',
  timeout: 1800)

# The command, with the real tuner.
test('scaling_command', scaling_program,
  args: ['--size', '1e5', '--threads', '64', 'scan_sum/', 'top_k_100/'],
  suite: 'check',
  timeout: 600)
