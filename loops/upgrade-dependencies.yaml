description: Each week, upgrade dependencies one at a time.
params:
  outdated:
    default: npm outdated --parseable
    description: A command that lists the outdated dependencies
  finding:
    default: '^\S.*@\d'
    description: A regular expression that matches once for each of them
  setup:
    default: npm ci
    description: The command that installs what the lock file names
  test:
    default: npm test
    description: The command that runs the tests
  deliver:
    default: branch
    description: Where the result goes (branch, push or pull_request). In CI, choose pull_request
trigger:
  schedule: "17 4 * * 1"
goal: |
  Upgrade one outdated dependency, or one group that must move together, with the package manager, so that the lock
  file is updated. For a major version, read its release notes and adapt the code. Do not remove dependencies or add overrides.
  Where the new version needs other settings, snapshots or tests, amend those and declare them. Do not work around it in the source.
verification:
  # A major version breaks things before the code is adapted to it.
  repairs: 4
  checks:
    - name: outdated
      run: ${{ params.outdated }}
      level: 2
      count: ${{ params.finding }}
    - name: tests
      run: ${{ params.test }}
      role: guard
  rules:
    forbid: ['"(overrides|resolutions)"\s*:']
workspace:
  setup: ${{ params.setup }}
stop:
  max_iterations: 15
  max_time: 2h
  max_tokens: 20M
deliver:
  to: ${{ params.deliver }}
