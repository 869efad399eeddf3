description: Fix the bug that --input reports, test first.
params:
  test:
    default: pytest -q
    description: The command that runs the tests
  deliver:
    default: branch
    description: Where the result goes (branch, push or pull_request). In CI, choose pull_request
trigger:
  event: issue
needs_input: true
goal: |
  Fix the bug that the work item reports. First write the smallest test that shows it, and watch the test fail.
  Then fix the cause, not the symptom, and look for the same mistake nearby.
  If an old test expects the bug, amend that test and declare it.
  If you cannot reproduce the bug, change nothing and report `blocked`, with what you tried.
verification:
  repairs: 2
  checks:
    - name: tests
      run: ${{ params.test }}
  rules:
    require_new_test: true
    max_changed_lines: 300
stop:
  max_iterations: 6
  max_time: 1h
  max_tokens: 10M
deliver:
  to: ${{ params.deliver }}
