description: Make a page look better, judged by screenshots.
params:
  start:
    description: The command that serves the product on $LOOP_PORT
  reviewer:
    default: codex
    description: The judging agent. Choose a different model family than the agent that writes the code
  page:
    default: /
    description: The path of the page
  screenshot:
    default: >-
      "$(command -v chromium || command -v chromium-browser || echo google-chrome)" --headless --hide-scrollbars
      $(test "$(id -u)" = 0 && echo --no-sandbox) --disable-background-networking --disable-component-update
      --user-data-dir="$PROFILE" --virtual-time-budget=3000 --window-size="$SIZE" --screenshot="$FILE" "$URL"
    description: The command that saves $URL as $FILE, in a window of $SIZE (WIDTH,HEIGHT)
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Make the page ${{ params.page }} look better, on a desktop and on a phone. Keep all that it says and does, and the
  character of its design. Make one clear improvement at a time: a judge compares screenshots, and a change that it
  cannot see is reverted. To see the page yourself, start it with `${{ params.start }}`, and take a screenshot.
verification:
  checks:
    - name: looks
      compare: true
      by: ${{ params.reviewer }}
      judge:
        - The page is easy to read, by its contrast, its sizes of text and its length of lines.
        - Spacing and alignment are even, and what matters most stands out.
        - On a phone nothing is cut off or overlaps, and the controls are easy to tap.
        - The page shows all of its content and controls.
      # With exit 127, no judge is asked.
      evidence: |
        set -e
        export URL=http://127.0.0.1:$LOOP_PORT${{ params.page }} PROFILE="$(mktemp -d)"
        trap 'rm -rf "$PROFILE"' EXIT
        curl -fsSLo /dev/null --noproxy 127.0.0.1 "$URL" || exit 127
        for screen in desktop:1280,900 phone:500,900; do
          export FILE="$LOOP_ARTIFACTS/${screen%:*}.png" SIZE="${screen#*:}"
          said=$(sh -c ${{ params.screenshot }} 2>&1) && test -s "$FILE" || { echo "No screenshot: $said"; exit 127; }
        done
    - name: tests
      run: ${{ params.test }}
      role: guard
stop:
  max_iterations: 8
  max_stall: 3
  max_time: 2h
workspace:
  services:
    - run: ${{ params.start }}
      ready: curl -so /dev/null --noproxy 127.0.0.1 http://127.0.0.1:$LOOP_PORT/
