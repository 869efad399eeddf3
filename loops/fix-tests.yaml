description: Make the failing tests pass, without editing them.
params:
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Make the failing tests pass. The tests are right: find the cause in the source and fix it there.
  Where several failures share one cause, start with that cause.
verification:
  checks:
    - name: tests
      run: ${{ params.test }}
stop:
  max_iterations: 15
  max_time: 1h
