description: Work through a plan file, task by task.
params:
  plan:
    description: The plan, such as PLAN.md or prd.json
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Carry out the plan in ${{ params.plan }}. Do only the current task, with tests for the behaviour that it adds.
  If an old test expects what the task changes, amend that test and declare it.
  If a task is unclear, or needs a decision that is not yours, report `blocked` and ask.
tasks: ${{ params.plan }}
verification:
  repairs: 2
  checks:
    - name: tests
      run: ${{ params.test }}
stop:
  max_iterations: 60
  max_time: 6h
