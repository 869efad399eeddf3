description: Add tests until coverage reaches a target.
params:
  test:
    default: pytest -q
    description: The command that runs the tests
  coverage:
    default: pytest -q --cov
    description: A command that prints the total, as coverage.py, Istanbul and `go tool cover -func` do
  target:
    default: 90
    description: The coverage to reach, in percent
  tests:
    default: "*test*"
    description: A gitignore pattern for the files that may change
goal: |
  Raise test coverage to ${{ params.target }}%. Each time, take the most important behaviour that no test runs,
  and add tests that would fail if it broke. A test that only calls the code and asserts nothing does not count.
  If you find a bug, leave it untested and say so in your summary.
verification:
  checks:
    - name: coverage
      metric: ${{ params.coverage }}
      pattern: '^(?:TOTAL|total:).*\s([\d.]+)%|^All files\s*\|\s*([\d.]+)'
      direction: max
      target: ${{ params.target }}
    - name: tests
      run: ${{ params.test }}
      role: guard
  rules:
    only: ["${{ params.tests }}"]
    protect: [auto, .coveragerc, .nycrc*, .c8rc*]  # loopctl: ignore[unmatched-pattern]
    forbid: ['pragma: no cover', '(istanbul|c8|v8) ignore']
stop:
  max_iterations: 20
  max_time: 2h
