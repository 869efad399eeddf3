description: Run experiments that lower a validation loss.
params:
  validate:
    description: A command that trains for a fixed time, and whose last line is the validation loss
  final:
    description: The same for test data, which runs only at the start and the end
  path:
    description: The folder or file that may change. Keep the data and the scoring outside it
  runs:
    default: 3
    description: Training runs for each measurement, to tell a gain from a lucky seed
goal: |
  Lower the validation loss. Try one idea in each iteration, in the model, the optimiser or the schedule, and name it
  in your summary. Read the history first, so that you do not repeat an experiment. Never train on validation or test data.
verification:
  repairs: 0
  checks:
    - name: validation loss
      metric: ${{ params.validate }}
      direction: min
      repeats: ${{ params.runs }}
      min_gain: 0.2%
      timeout: 30m
    - name: test loss
      metric: ${{ params.final }}
      direction: min
      role: sealed
      hidden: true
      timeout: 30m
  rules:
    only: ["${{ params.path }}"]
stop:
  max_iterations: 40
  max_stall: 10
  max_time: 8h
memory:
  history: 10
