description: Build what a PRD asks for, with a tester.
params:
  prd:
    description: The requirements, such as PRD.md
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Build all that ${{ params.prd }} asks for, and nothing that it rules out. If the project has no manifest or tests yet,
  set those up first. Then take one requirement at a time, those that others rest on first, each with its tests.
  If an old test expects what a requirement changes, amend that test and declare it.
  Report `done` only when you have gone through the document again, and every requirement works.
  If it contradicts itself, or needs a decision that is not yours, report `blocked` and ask.
skills:
  - ${{ params.prd }}
verification:
  tester: true
  repairs: 2
  checks:
    - name: tests
      run: ${{ params.test }}
stop:
  until: done
  max_iterations: 60
  max_time: 8h
