description: Do what --input asks, until a second model agrees.
params:
  reviewer:
    default: codex
    description: The reviewing agent. Choose a different model family than the agent that writes the code
  test:
    default: pytest -q
    description: The command that runs the tests
needs_input: true
goal: |
  Do what the work item asks. A reviewer will read the diff. Answer each objection by changing the code, or by making
  it clear in the code why the objection does not apply.
verification:
  checks:
    - name: tests
      run: ${{ params.test }}
    - name: review
      role: final
      by: ${{ params.reviewer }}
      judge:
        - The diff does all that the work item asks.
        - The diff has no bug that you can show with a concrete input.
        - Each change in behaviour has a test that would fail without it.
        - The diff contains nothing that the work item does not need.
stop:
  until: done
  max_iterations: 8
  max_time: 2h
