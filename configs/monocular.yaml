# The shipped estimator that needs no download, which refinement falls back on.
seed: 6
mixed_precision: true
monocular:
  model: {widths: [16, 32, 64, 96, 128]}
  data: {frames: 8, size: [128, 160], streets: 0.04, furnished: true}
replay: {uses: 5}
schedule: {steps: 3000, learning_rate: 0.003, decay_share: 0.85, weight_decay: 0.05}
validate_every: 1000
