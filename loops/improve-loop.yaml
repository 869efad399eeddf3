description: Improve another loop's skill, on your own past commits.
params:
  spec:
    description: The other loop's spec
  skill:
    description: The file of instructions that it names in `skills`
  commits:
    default: 20
    description: How many past commits are tasks. The older half is the metric, and the later half is sealed
  max_cost:
    default: 25
    description: Dollars for one measurement, which this loop's own budget does not count
goal: |
  Improve ${{ params.skill }}, so that the loop ${{ params.spec }}, which reads it, can redo more of this repository's
  commits from their messages alone. Find what an agent must know here and would not guess: conventions, traps, and
  how work is tested. Change one instruction at a time. Write advice that applies to any change, and no commit's answer.
verification:
  repairs: 0
  checks:
    - name: older commits
      metric: loopctl compare ${{ params.spec }} --history ${{ params.commits }} --shard 1/2 --max-cost ${{ params.max_cost }} --json
      pattern: &solved '"metric": *([\d.]+)'
      direction: max
      # One commit in ten may go either way by chance.
      min_gain: 0.2
      exit_codes: 0
      timeout: 4h
    - name: later commits
      role: sealed
      metric: loopctl compare ${{ params.spec }} --history ${{ params.commits }} --shard 2/2 --max-cost ${{ params.max_cost }} --json
      pattern: *solved
      direction: max
      exit_codes: 0
      timeout: 4h
  rules:
    only: ["${{ params.skill }}"]
    max_changed_lines: 40
workspace:
  # These checks start agents of their own, which need their keys and logins.
  env: ["*_API_KEY", "ANTHROPIC_*", "CLAUDE_CODE_*", "AWS_*"]
  sandbox:
    writable: [~/.claude, ~/.claude.json, ~/.codex, ~/.gemini, ~/.config/opencode, ~/.local/share/opencode, ~/.local/state/opencode]
stop:
  max_iterations: 6
  max_stall: 3
  max_time: 24h
