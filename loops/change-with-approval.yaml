description: Do what --input asks, then wait for your approval.
params:
  question:
    default: Is this change safe to ship as it stands?
    description: What the approver is asked
  test:
    default: pytest -q
    description: The command that runs the tests
needs_input: true
goal: |
  Do what the work item asks, in the smallest change that a person can review in one sitting. In your summary, say
  what could go wrong and how the change is undone. If it is rejected, the reason will be in your next prompt.
verification:
  checks:
    - name: tests
      run: ${{ params.test }}
    - name: approval
      human: ${{ params.question }}
  rules:
    max_changed_lines: 400
stop:
  until: done
  max_iterations: 8
  max_time: 2h
