description: Fix a flaky test, without sleeps or retries.
params:
  flaky:
    description: A command that runs only the flaky test
  runs:
    default: 20
    description: How many passes in a row count as fixed. A test that fails once in N runs needs about 3 times N
  file:
    default: the file that this command runs
    description: The flaky test's file
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  `${{ params.flaky }}` fails now and then. Find what differs from one run to the next: time, order, randomness,
  shared state or a race. Remove that cause, in the source if it lies there. If it lies in the test, amend
  ${{ params.file }} and declare it. The test must still check everything it did before.
verification:
  repairs: 2
  checks:
    - name: flaky test
      run: ${{ params.flaky }}
      repeats: ${{ params.runs }}
    - name: tests
      run: ${{ params.test }}
      role: guard
  rules:
    forbid: ['\b[sS]leep\(', 'mark\.flaky|reruns|retryTimes|\bretries\b']
    max_changed_lines: 150
stop:
  max_iterations: 6
  max_time: 2h
  streak: 2
