description: Burn down lint findings, without silencing any.
params:
  lint:
    default: ruff check --output-format concise
    description: The linter
  finding:
    default: ':\d+:\d+: |^\s+\d+:\d+\s+(?:error|warning)'
    description: A regular expression that matches once for each finding
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Clear the linter's findings, one rule or one file at a time, and keep the behaviour as it is.
  Fix the code that a finding points at. Do not silence the finding or change the linter's settings.
verification:
  checks:
    - name: lint
      run: ${{ params.lint }}
      level: 2
      count: ${{ params.finding }}
    - name: tests
      run: ${{ params.test }}
      role: guard
  rules:
    forbid: ['#.*\bnoqa', 'pylint: *disable', 'eslint-disable', 'biome-ignore', '//\s*nolint', '#!?\[allow\(']
    max_changed_lines: 400
stop:
  max_iterations: 25
  max_time: 2h
