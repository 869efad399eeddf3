description: Each night, add new commits to the changelog.
params:
  changelog:
    default: CHANGELOG.md
    description: The changelog
  deliver:
    default: branch
    description: Where the result goes (branch, push or pull_request). In CI, choose pull_request
trigger:
  schedule: "41 2 * * *"
  # The work item is the list of commits since the changelog last changed.
  when: |
    last=$(git log -1 --format=%H -- ${{ params.changelog }}) || exit 2
    commits=$(git log --no-merges -200 --format='%h %s' ${last:+"$last"..}HEAD) || exit 2
    test -n "$commits" && printf '%s\n' "$commits"
goal: |
  The work item lists the commits since ${{ params.changelog }} last changed. Read their diffs. For each change that a
  user would notice, add one line under the unreleased heading, in the file's own style. Leave out all the others.
verification:
  checks:
    - name: changelog exists
      run: test -s ${{ params.changelog }}
      level: 2
    - name: faithful
      role: final
      judge:
        - Each new entry describes a commit of the work item, in words that a user would understand.
        - No entry of an earlier release was changed.
  rules:
    only: ["${{ params.changelog }}"]
stop:
  until: done
  max_iterations: 3
  max_time: 30m
  max_tokens: 3M
deliver:
  to: ${{ params.deliver }}
