description: Build what --input describes, in tested steps.
params:
  test:
    default: pytest -q
    description: The command that runs the tests
needs_input: true
goal: |
  Build what the work item describes. Follow the conventions of the code around it. Go in small steps, each with tests
  of its behaviour, bad input included. Report `done` only when every part of the request works and is documented.
  If an old test expects what the work item changes, amend that test and declare it.
verification:
  repairs: 2
  checks:
    - name: tests
      run: ${{ params.test }}
  rules:
    require_new_test: true
stop:
  max_iterations: 12
  max_time: 2h
