description: Each week, correct the docs against the code.
params:
  docs:
    default: "*.md"
    description: A gitignore pattern for the docs
  test:
    default: pytest -q
    description: A command that builds the docs or runs their examples, or else the tests
  deliver:
    default: branch
    description: Where the result goes (branch, push or pull_request). In CI, choose pull_request
trigger:
  schedule: "23 5 * * 1"
goal: |
  Compare the docs (${{ params.docs }}) with the code. Correct each command, option, default, path and example that is
  no longer true, and run the examples where you can. The code is right. Leave alone what is already true.
verification:
  checks:
    - name: tests
      run: ${{ params.test }}
    - name: true to the code
      role: final
      judge:
        - Each statement that the diff adds or changes is supported by the code. Name the file that shows it.
        - The diff removes nothing that is still true.
  rules:
    only: ["${{ params.docs }}"]
    max_changed_lines: 300
stop:
  until: done
  max_iterations: 6
  max_time: 1h
  max_tokens: 10M
deliver:
  to: ${{ params.deliver }}
