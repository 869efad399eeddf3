description: Replace every use of an old API, a few at a time.
params:
  old:
    description: An extended regular expression that matches a line with the old way
  new:
    description: The new way, in words
  path:
    description: The folder to migrate
  test:
    default: pytest -q
    description: The command that runs the tests
  tests:
    default: "*test*"
    description: A gitignore pattern for the tests, which may change too
goal: |
  In ${{ params.path }}, replace each use of `${{ params.old }}`. The new way: ${{ params.new }}
  Keep the behaviour. Hiding the old way behind an alias or another spelling does not count.
  If a test depends on the old way, amend that test and declare it.
verification:
  repairs: 2
  checks:
    - name: old uses
      run: git grep --untracked -nIE -e ${{ params.old }} -- ${{ params.path }}; test $? -eq 1
      level: 2
      count: '^[^:]+:\d+:'
    - name: tests
      run: ${{ params.test }}
      role: guard
  rules:
    only: ["${{ params.path }}", "${{ params.tests }}"]
    max_changed_lines: 400
stop:
  max_iterations: 30
  max_time: 3h
