description: Remove dead and duplicated code, safely.
params:
  path:
    description: The folder to simplify
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Make ${{ params.path }} simpler, with the same behaviour and the same public interface. Remove dead code, merge
  duplicates, and drop layers that only pass calls on. One simplification in each iteration.
verification:
  checks:
    - name: lines
      metric: |
        counts=$(git grep --untracked -chI '[^[:space:]]' -- ${{ params.path }}) &&
        echo $(( $(printf '%s+' $counts) 0 ))
      direction: min
      min_gain: 2
    - name: tests
      run: ${{ params.test }}
      role: guard
    - name: readable
      role: guard
      judge:
        - The diff does not cram code into fewer lines or remove useful comments. An empty diff passes.
        - The diff removes no behaviour that a user could rely on, handling of errors included. An empty diff passes.
  rules:
    only: ["${{ params.path }}"]
    max_changed_lines: 300
stop:
  max_iterations: 12
  max_stall: 3
  max_time: 2h
