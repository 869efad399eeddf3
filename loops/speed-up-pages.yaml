description: Bring the server's time for every page under a limit.
params:
  start:
    description: The command that serves the product on $LOOP_PORT
  pages:
    default: /
    description: The paths of the pages, with spaces between them
  milliseconds:
    default: 100
    description: The time in which each page must arrive
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Make each of these pages arrive within ${{ params.milliseconds }} ms, with the same content: ${{ params.pages }}
  Profile first. Look for a query in a loop, a missing index, and work that is done again for each request.
  A page must still show a change of its data at once. A gain on any page counts, if no other gets slower.
verification:
  checks:
    - name: milliseconds
      # For each page, the median of five requests.
      metric: |
        set -ef
        pages=${{ params.pages }} numbers=
        for page in $pages; do
          url=http://127.0.0.1:$LOOP_PORT$page
          times=$(for _ in 1 2 3 4 5; do curl -gfsSLo /dev/null --noproxy 127.0.0.1 -w '%{time_total}\n' "$url" || exit; done) ||
            { echo "$page cannot be loaded" >&2; exit 1; }
          numbers="$numbers, \"$page\": $(echo "$times" | LC_ALL=C sort -n | LC_ALL=C awk 'NR == 3 { print $1 * 1000 }')"
        done
        echo "{${numbers#, }}"
      direction: min
      target: ${{ params.milliseconds }}
      repeats: 5
      min_gain: 10%
    - name: tests
      run: ${{ params.test }}
      role: guard
stop:
  max_iterations: 12
  max_stall: 4
  max_time: 2h
workspace:
  services:
    - run: ${{ params.start }}
      ready: curl -so /dev/null --noproxy 127.0.0.1 http://127.0.0.1:$LOOP_PORT/
