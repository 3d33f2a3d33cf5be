shared_plugin = shared_module('shared-plugin', '../support/plugin.c', dependencies: fj_dep)
static_plugin = shared_module('static-plugin', '../support/plugin.c',
  include_directories: public_includes,
  link_with: algos_parts + [core_part])

# For each suite: its sources, and the functions that it wraps besides those of mock_kernel.c.
core_suites = {
  'pool': [
    files(
      '../support/entry_points.c',
      '../support/mock_topology.c',
      'base/cgroup.c',
      'base/environment.c',
      'scheduler/affinity.c',
      'scheduler/blocking.c',
      'scheduler/completers.c',
      'scheduler/complexity.c',
      'scheduler/config.c',
      'scheduler/deep_nesting.c',
      'scheduler/error_text.c',
      'scheduler/external_threads.c',
      'scheduler/fp_control.c',
      'scheduler/host_process.c',
      'scheduler/pinning.c',
      'scheduler/polling.c',
      'scheduler/process_fork.c',
      'scheduler/resource_exhaustion.c',
      'scheduler/shutdown.c',
      'scheduler/stats.c',
      'scheduler/task_order.c',
      'scheduler/tasks.c',
      'scheduler/unwinding.c',
    ),
    ['fj_deque_steal', 'fj_deque_take', 'fj_read_cpu_quota', 'hwloc_set_thread_cpubind',
     'pthread_create', 'pthread_setaffinity_np', 'sched_getaffinity', 'sched_setaffinity'],
  ],
  'loop': [
    files(
      'loop/for_each.c',
      'loop/scaling.c',
      'loop/site_tuning.c',
      'loop/slot_scratch.c',
      'loop/strategy_probe.c',
      'loop/tuner.c',
    ),
    [],
  ],
  'many_threads': [
    files('../support/mock_topology.c', 'loop/many_threads.c'),
    ['fj_completer_add_pending', 'fj_get_brief_join_ns', 'fj_park_worker', 'fj_read_cpu_quota',
     'fj_tree_enqueue', 'hwloc_set_thread_cpubind', 'pthread_create', 'pthread_setaffinity_np',
     'sched_getaffinity', 'sched_setaffinity'],
  ],
}

foreach name, suite : core_suites
  link_args = test_settings['link_args']
  foreach function : ['clock_gettime', 'syscall'] + suite[1]
    link_args += '-Wl,--wrap=' + function
  endforeach
  test(name,
    executable('test-' + name, suite[0], '../support/mock_kernel.c', '../support/pool_fixture.c',
      c_args: algos_args + ['-DSHARED_PLUGIN="@0@"'.format(shared_plugin.full_path()),
                            '-DSTATIC_PLUGIN="@0@"'.format(static_plugin.full_path())],
      link_with: algos_parts + [core_part],
      kwargs: test_settings + {'link_args': link_args}),
    depends: [shared_plugin, static_plugin],
    suite: 'check',
    timeout: 1800)
endforeach

if is_ordinary_build and cc.links('int main(void) { return 0; }', args: '-fsanitize=thread')
  test('sanitized_user', files('../packaging/sanitized_user.sh')[0],
    args: executable('sanitized-user', '../packaging/sanitized_user.c',
      c_args: project_args + ['-fsanitize=thread', '-g'],
      link_args: '-fsanitize=thread',
      override_options: ['optimization=1'],
      dependencies: fj_dep),
    suite: 'packaging',
    timeout: 600)
elif is_ordinary_build
  message('Not run: a program with ThreadSanitizer, whose runtime is not installed')
endif
