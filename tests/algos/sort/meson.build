sort_oracle = files('oracle.c')
suites += {'sort': sort_oracle + files(
  'argsort.c', 'argsort_keys.c', 'classifier.c', 'large.c', 'partition.c', 'quicksort.c', 'sort.c',
  'sort_segments.c', 'sort_with.c')}

# The linker routes jobs and scratch allocations through this test.
test('sort-interruption',
  executable('test-sort-interruption', sort_oracle, 'interruption.c',
    c_args: algos_args,
    link_with: algos_parts + [core_part],
    kwargs: test_settings + {'link_args': [test_settings['link_args'],
      '-Wl,--wrap=fj_schedule_job,--wrap=fj_allocate_scratch,--wrap=fj_free_scratch']}),
  suite: 'check',
  timeout: 1800)

if is_ordinary_build and cc.links('int main(void) { return 0; }', args: '-fsanitize=thread')
  test('sort-sanitized-user', files('../../packaging/sanitized_user.sh')[0],
    args: executable('sort-sanitized-user', 'sanitized_user.c',
      c_args: project_args + ['-fsanitize=thread', '-g'],
      link_args: '-fsanitize=thread',
      override_options: ['optimization=1'],
      dependencies: fj_dep),
    suite: 'packaging',
    timeout: 600)
endif
