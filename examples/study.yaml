name: valley
space:
  lr: {type: float, low: 1e-4, high: 1, log: true}
  optimizer: {type: choice, values: [plain, momentum]}
  momentum: {type: float, low: 0, high: 0.99, when: {optimizer: [momentum]}}
max_trials: 25
max_steps: 20
