# The checks are a template, compiled like the kernels for each lane width and tier.
simd_checks = []
foreach tier, tier_args : tiers
  foreach type : ['i8', 'i16', 'i32', 'i64']
    simd_checks += static_library('simd-checks-@0@-@1@'.format(type, tier), 'checks_tmpl.c',
      c_args: algos_args + tier_args + ['-DELEM_' + type.to_upper(), '-DTIER_NAME=' + tier],
      include_directories: test_includes,
      dependencies: check_dep,
      override_options: ['optimization=1'])
  endforeach
endforeach

test('simd',
  executable('test-simd', 'operations.c',
    c_args: algos_args,
    link_with: simd_checks + algos_parts + [core_part],
    kwargs: test_settings),
  suite: 'check',
  timeout: 1800)
