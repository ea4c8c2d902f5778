# dino-head.yaml for a GPU with three workers.
extends: ../dino-head.yaml
monocular:
  data: {frames: 32}
replay: {uses: 12, gap: 20}
schedule: {steps: 40000, learning_rate: 0.002, weight_averaging: 0.997}
checkpoint_every: 1000
validation_batches: 2
