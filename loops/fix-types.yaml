description: Burn down type errors, without ignoring any.
params:
  types:
    default: mypy .
    description: The type checker
  finding:
    default: '[:-] error: |error TS\d+'
    description: A regular expression that matches once for each error
  exit_code:
    default: 1
    description: How the checker exits when it finds errors (2 for tsc). Any other failure counts as a crash
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Clear the type errors. Begin with wrong or missing signatures, since each causes errors in all its callers.
  Where an error shows a real bug, fix the bug. Do not widen a type just to quiet the checker.
verification:
  # A right signature often shows more errors in its callers than it clears.
  repairs: 4
  checks:
    - name: types
      run: ${{ params.types }}
      level: 2
      count: ${{ params.finding }}
      exit_codes: [0, 1, "${{ params.exit_code }}"]
    - name: tests
      run: ${{ params.test }}
      role: guard
  rules:
    forbid: ['(type|pyright|mypy): *ignore', '@ts-(ignore|nocheck|expect-error)', '\bas any\b', 'cast\(Any', 'no_type_check']
    max_changed_lines: 400
stop:
  max_iterations: 25
  max_time: 2h
