core_includes = include_directories('include', '.')
install_subdir('include/fj', install_dir: get_option('includedir'))

core_sources = files(
  'call.c',
  'scratch.c',
  'serial.c',
  'status.c',
)

core_part = static_library('fj-core', core_sources,
  c_args: project_args,
  include_directories: core_includes,
  kwargs: part_settings)
