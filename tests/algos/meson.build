suites += {'arrays': files('overlap.c', 'golden_bits.c', 'view.c', 'block_io.c', 'order_key.c',
  'scratch.c', 'exact_sum.c', 'half.c')}
subdir('simd')
subdir('loop')
subdir('reduce')
subdir('scan')
subdir('histogram')
subdir('sort')
subdir('select')
suites += {'keys': sort_oracle + files('index/index.c', 'keys/keys.c')}

# A CPU that lacks any one feature of x86-64-v3 must get the baseline tier.
if 'avx2' in tiers and is_ordinary_build
  qemu = find_program('qemu-x86_64', required: false)
  if qemu.found()
    dispatch_test = executable('test-dispatch', 'dispatch.c', dependencies: fj_dep)
    expected_tiers = {'Haswell': 'avx2', 'Nehalem': 'baseline'}
    foreach feature : ['abm', 'avx2', 'f16c', 'fma', 'movbe']
      expected_tiers += {'Haswell,-' + feature: 'baseline'}
    endforeach
    foreach cpu, tier : expected_tiers
      test('dispatch-' + cpu, qemu, args: ['-cpu', cpu, dispatch_test, tier],
        env: {'FJ_ISA': 'avx512'}, suite: 'dispatch', timeout: 240)
    endforeach
  else
    message('Not run: dispatch on older CPUs, which needs qemu-x86_64 (qemu-user on Debian)')
  endif
endif
