description: Make a benchmark measurably faster.
params:
  benchmark:
    description: A command whose last line is the time that it measured
  path:
    description: The folder or file that may change
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Make `${{ params.benchmark }}` faster, with the same results. Profile first, and work on what takes the most time.
  A better algorithm comes before tuning. The gain must also apply to inputs that the benchmark does not use.
verification:
  checks:
    - name: time
      metric: ${{ params.benchmark }}
      direction: min
      repeats: 5
      min_gain: 2%
    - name: tests
      run: ${{ params.test }}
      role: guard
  rules:
    only: ["${{ params.path }}"]
stop:
  max_iterations: 15
  max_stall: 5
  max_time: 2h
