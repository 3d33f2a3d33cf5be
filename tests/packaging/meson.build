python = find_program('python3')
libraries = [libfj.get_shared_lib(), libfj.get_static_lib()]
if mpi.found()
  libraries += [libfj_mpi.get_shared_lib(), libfj_mpi.get_static_lib()]
endif
compiler_environment = {
  'CC': ' '.join(cc.cmd_array()),
  'CXX': has_cpp ? ' '.join(meson.get_compiler('cpp').cmd_array()) : 'false',
}
test('headers', python, args: files('headers.py'), suite: 'packaging', timeout: 600)
test('samples', python,
  args: [files('samples.py'), meson.project_build_root()],
  env: compiler_environment,
  depends: libraries,
  suite: 'packaging',
  timeout: 600)

foreach method : ['pkg-config', 'cmake', 'symbols', 'tarball', 'wrap']
  test(method, files('consumers.sh')[0],
    args: [method, meson.project_source_root(), meson.project_build_root(), meson.project_version()],
    env: compiler_environment,
    depends: libraries,
    suite: method in ['tarball', 'wrap'] ? ['packaging', 'long'] : 'packaging',
    timeout: 1800)
endforeach

test('summarise_file', files('demo.sh')[0], args: summarise_file, suite: 'packaging')

test('run_script', files('run_script.sh')[0],
  args: meson.project_source_root(),
  env: compiler_environment,
  suite: 'packaging',
  timeout: 600)

# A build failure here means that topology.c does not compile against hwloc 3.
static_library('topology-hwloc-3', '../../core/base/topology.c',
  c_args: project_args + ['-include', meson.current_source_dir() / 'hwloc_3.h'],
  include_directories: core_includes,
  kwargs: part_settings)

if has_cpp
  test('exceptions', executable('exceptions', 'exceptions.cpp',
      cpp_args: cpp_standard,
      override_options: ['optimization=1'],
      dependencies: [fj_dep, dependency('threads')]),
    suite: 'packaging',
    timeout: 600)
else
  message('Not run: exceptions.cpp, which requires a C++ compiler')
endif

test('static_plugins', files('static_plugins.sh')[0],
  args: [libfj.get_shared_lib(), static_plugin,
         executable('plugin-host', 'plugin_host.c', dependencies: cc.find_library('dl'))],
  suite: 'packaging',
  timeout: 600)
