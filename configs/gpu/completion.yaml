# A deeper completion model from scratch, for a GPU with three workers.
extends: ../completion.yaml
seed: 12
mixed_precision: true
completion:
  model:
    stages:
      - stride: 2
        widths: [24, 48, 80, 128, 160]
        attention_stride: 16
        sees_depth: true
        plane_cells: [3, 8]
        propagation: {rounds: 4, non_local_edges: 0, diagonals: false}
      - widths: [16, 24, 32, 48]
        attention_stride: 8
        sees_depth: true
        propagation: {rounds: 2, non_local_edges: 0, diagonals: false}
  data: {frames: 24, size: [176, 240], streets: 0.15, furnished: true, confusing: true, pooled: false}
replay: {uses: 8}
schedule: {steps: 40000, learning_rate: 0.003, decay_share: 0.85, weight_averaging: 0.997}
checkpoint_every: 1000
validate_every: 1000
validation_batches: 3
