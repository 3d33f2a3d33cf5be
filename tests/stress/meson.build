# A copy of core/ with random delays at each fj_race_point().
delayed_core = static_library('fj-core-delayed', core_sources, 'delays.c',
  c_args: project_args + ['-DFJ_TEST_DELAYS'],
  include_directories: core_includes,
  kwargs: part_settings)

stress_plugin = shared_module('stress-plugin', '../support/plugin.c',
  include_directories: public_includes,
  link_with: algos_parts + [delayed_core])

stress = executable('test-stress',
  'deque.c', 'loops.c', 'mixed_events.c', 'process.c', 'stress.c', 'tasks.c', 'workers.c',
  '../support/entry_points.c', '../support/pool_fixture.c',
  c_args: algos_args + ['-DFJ_TEST_DELAYS'],
  link_with: algos_parts + [delayed_core],
  link_depends: stress_plugin,
  kwargs: test_settings)
test('stress', stress, suite: ['check', 'stress'], timeout: 1800)
