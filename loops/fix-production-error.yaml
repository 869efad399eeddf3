description: Fix a production error, and check that it stops.
params:
  errors:
    description: A command that prints the worst open error and exits 0, or exits 1 if there is none
  gone:
    description: A command that exits 0 once the error has stopped, 75 while the fix is not live, and 1 if it recurs
  wait:
    default: 1h
    description: How long to wait after delivery before the first check
  test:
    default: pytest -q
    description: The command that runs the tests
  deliver:
    default: branch
    description: Where the result goes (branch, push or pull_request). In CI, choose pull_request
trigger:
  schedule: "7 */6 * * *"
  when: ${{ params.errors }}
goal: |
  The work item is an error from production. Reproduce it in a test, trace it to its cause, and fix that.
  Catching the exception or dropping the log line is not a fix. Never copy user data into a test.
  If an old test expects the fault, amend that test and declare it.
verification:
  checks:
    - name: tests
      run: ${{ params.test }}
    - name: gone in production
      field: ${{ params.gone }}
      after: ${{ params.wait }}
      within: 3d
  rules:
    require_new_test: true
    max_changed_lines: 200
stop:
  max_iterations: 6
  max_time: 1h
  max_tokens: 10M
deliver:
  to: ${{ params.deliver }}
