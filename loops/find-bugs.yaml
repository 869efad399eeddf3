description: Use the running product, and fix its bugs, test first.
params:
  start:
    description: The command that serves the product on $LOOP_PORT
  test:
    default: pytest -q
    description: The command that runs the tests
goal: |
  Find and mend the product's bugs. All of this must hold:

  - It does what its README and its own pages say.
  - Each link leads where it says, and each form does what it says. What was saved is shown as it was entered.
  - No input gives a server error or an error in the browser's console. Bad input is refused with a message.
  - What needs a login is refused without one.

  The tester looks for bugs by using the product at http://127.0.0.1:$LOOP_PORT, in a browser if there is one, and shows
  each by a failing test.
  The other agent mends the cause of each, and looks for the same mistake nearby. While no test fails, that agent
  changes nothing and reports `done`, which starts the tester.
verification:
  repairs: 2
  tester:
    when: after
    rounds: 3
  checks:
    - name: tests
      run: ${{ params.test }}
stop:
  until: done
  max_iterations: 12
  max_time: 2h
workspace:
  services:
    - run: ${{ params.start }}
      ready: curl -so /dev/null --noproxy 127.0.0.1 http://127.0.0.1:$LOOP_PORT/
