test('loop_macros', find_program('python3'),
  args: [files('loop_macros.py'), meson.project_build_root()],
  depends: libfj.get_shared_lib(),
  suite: 'packaging',
  timeout: 600)

if has_cpp
  test('cpp_interface', executable('cpp-interface', 'cpp_interface.cpp',
      cpp_args: [cpp_standard, '-Wshadow', '-Wconversion'],
      override_options: ['optimization=1'],
      dependencies: [fj_dep, dependency('threads')]),
    suite: 'packaging',
    timeout: 600)
else
  message('Not run: cpp_interface.cpp, which requires a C++ compiler')
endif
