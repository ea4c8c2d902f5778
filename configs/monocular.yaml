# The shipped monocular estimator, which refinement fits to each scene.
seed: 6
monocular:
  model: {widths: [16, 32, 48, 64, 96]}
  data: {frames: 4, size: [128, 160]}
schedule: {steps: 1800, learning_rate: 0.004, decay_share: 0.85}
