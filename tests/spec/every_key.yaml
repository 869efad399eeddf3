# Every key of the format, each with a value that is not its default.
version: 1
name: every-key
assumptions:
  - {question: Tabs or spaces, assumed: Spaces}
description: Uses each key once, café included.
params:
  path: {default: src, description: What to work on}
trigger:
  schedule: "0 3 * * *"
  timezone: Europe/Berlin
  event: [push, ci_failed]
  paths: ["src/**"]
  when: ./new-errors.sh
goal: |
  Make ${{ params.path }} correct.
  Then make it fast.
needs_input: true
skills: [docs/testing.md]
agent:
  use: builtin
  model: local/small
  api_base: http://localhost:8000
  timeout: 20m
  max_turns: 40
  args: [--depth, 2]
  env: {TZ: UTC, RETRIES: 3}
verification:
  tester: {by: codex, when: [after], rounds: 3}
  level: 5
  keep: not_worse
  repairs: 0
  checks:
    - name: tests
      run: pytest -q ${{ params.path }}
      cases: pytest
      repeats: 2
      timeout: 90
    - run: mypy src
      level: 2
      role: guard
      count: 'Found (\d+) error'
      exit_codes: [0, 1]
    - run: make hold-out
      junit: reports/*.xml
      hidden: true
      overlay: hold-out
      role: final
    - metric: python bench.py
      direction: max
      target: 0.90
      pattern: 'score=([\d.]+)'
      min_gain: 2%
    - metric: wc -l < docs.txt
      direction: max
    - field: ./errors-stopped.sh
      after: 0
      within: 1d
    - judge: [The names are clear.]
      by: [codex, {command: ./judge.sh}]
      evidence: make screenshots
    - judge: The page is easier to read.
      compare: true
      role: guard
    - human: Ship it?
  rules:
    protect: [auto, "docs/**"]
    only: ["src/**"]
    keep_cases: false
    max_changed_lines: 400
    forbid: ['# type: ignore']
    secrets: false
    require_new_test: true
    test_changes: {by: codex}
    test_aware_source: false
stop:
  until: pass
  max_iterations: 20
  max_time: 1h30m
  max_cost: 2.5
  max_cost_per_day: 20
  max_tokens: 2000000
  max_stall: 4
  streak: 2
memory:
  history: 3
  lessons: 0
  remote: upstream
workspace:
  env: [OPENAI_API_KEY]
  hooks: false
  base: main
  setup: npm ci
  teardown: dropdb app_$LOOP_SLOT
  copy: [.env]
  link: [data]
  services:
    - {run: npm start, ready: ./is-up.sh, timeout: 2m}
  sandbox: {network: [packages.example.com], writable: [~/.shop], readable: [~/.aws], sockets: [$SSH_AUTH_SOCK]}
tasks:
  - {name: parser, goal: Parse it.}
  - name: loader
    goal: Load it.
    needs: [parser]
    checks:
      - run: pytest tests/loader
strategy:
  tasks_at_once: 1 # the only value that goes with `parallel`
  parallel: [claude, gemini]
  explore: 3
  escalate: [opencode]
  fallback: [gemini, {acp: goose acp}]
  controller: claude
deliver:
  follow: true
  to: pull_request
  remote: fork
  branch: fix/tests
  title: Fix the tests
  labels: [loop]
  draft: true
  states: [success]
  max_open: 2
  notify: ./tell-team.sh
