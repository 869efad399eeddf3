description: Cut the gzipped size of what a build ships.
params:
  build:
    default: npm run build
    description: The build command
  output:
    default: dist
    description: The folder that the build writes
  test:
    default: npm test
    description: The command that runs the tests
goal: |
  Make the JavaScript and CSS in ${{ params.output }} smaller, with every feature kept. Look for large dependencies of
  which little is used, code that is bundled twice, and unreachable code. Do not move code to a CDN.
verification:
  checks:
    - name: gzipped bytes
      metric: |
        set -e
        sh -c ${{ params.build }} >&2
        size=$(find ${{ params.output }} \( -name '*.js' -o -name '*.mjs' -o -name '*.css' \) -exec gzip -cn {} + | wc -c)
        test "$size" -gt 0
        echo "$size"
      direction: min
      min_gain: 0.5%
    - name: tests
      run: ${{ params.test }}
      role: guard
  rules:
    forbid: ['unpkg\.com|cdn\.jsdelivr\.net|esm\.sh|cdnjs\.']
stop:
  max_iterations: 12
  max_stall: 4
  max_time: 2h
