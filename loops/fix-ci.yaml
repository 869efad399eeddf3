description: When CI fails, reproduce the failure and fix it.
params:
  test:
    default: pytest -q
    description: The command that CI runs
  deliver:
    default: branch
    description: Where the result goes (branch, push or pull_request). In CI, choose pull_request
trigger:
  event: ci_failed
goal: |
  CI has failed, and the check below is the same command. Make it pass.
  Read the latest commits first: one of them probably caused it. Keep what that commit set out to do.
  If it changed the behaviour on purpose and left a test behind, amend that test and declare it.
verification:
  checks:
    - name: ci
      run: ${{ params.test }}
      timeout: 20m
  rules:
    protect: [auto, .github/, .gitlab-ci.yml]  # loopctl: ignore[unmatched-pattern]
    max_changed_lines: 200
stop:
  max_iterations: 5
  max_time: 1h
  max_tokens: 10M
deliver:
  to: ${{ params.deliver }}
  states: [success]
