# The shipped head on DINOv2 Small, which is the default estimator. It downloads that backbone.
seed: 7
mixed_precision: true
monocular:
  dino_head: {widths: [16, 48, 96, 128, 128]}
  data: {frames: 8, size: [238, 294], streets: 0.04, furnished: true}
  dropout: 0.15
replay: {uses: 4}
schedule: {steps: 3000, learning_rate: 0.0025, decay_share: 0.8, weight_decay: 0.1}
validate_every: 1000
