if not find_program('spin', required: false).found()
  message('Not run: the models of the deque and of parking, which need spin')
  subdir_done()
endif

# Each model is free of errors, and has the given error if a NO_ macro removes one mechanism.
foreach check : [
  ['deque', 'holds', []],
  ['deque', 'assertion violated', ['NO_POP_RECHECK']],
  ['deque', 'assertion violated', ['NO_PUSH_RECHECK']],
  ['deque', 'assertion violated', ['NO_MEMBARRIER']],
  ['park', 'holds', ['BARRIER', 'PERMITS=1']],
  ['park', 'holds', ['BARRIER', 'PERMITS=2']],
  ['park', 'holds', ['ORDERED_JOB', 'PERMITS=1']],
  ['park', 'holds', ['POLLING', 'PERMITS=1']],
  ['park', 'invalid end state', ['BARRIER', 'PERMITS=1', 'NO_RESCAN']],
  ['park', 'invalid end state', ['BARRIER', 'PERMITS=2', 'NO_SIGNAL_AFTER_STEAL']],
  ['park', 'invalid end state', ['BARRIER', 'PERMITS=2', 'NO_EXIT_RECHECK']],
  ['park', 'invalid end state', ['ORDERED_JOB', 'PERMITS=1', 'NO_PERMIT_RELEASE']],
  ['park', 'invalid end state', ['ORDERED_JOB', 'PERMITS=1', 'NO_SIGNAL_AFTER_RELEASE']],
  ['park', 'invalid end state', ['POLLING', 'PERMITS=1', 'NO_PERMIT_RELEASE']],
]
  arguments = [files(check[0] + '.pml'), check[1]]
  foreach name : check[2]
    arguments += '-D' + name
  endforeach
  test(' '.join([check[0]] + check[2]), files('check.sh')[0],
    args: arguments,
    suite: 'models',
    timeout: 600)
endforeach
