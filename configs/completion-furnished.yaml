# A wider completion model, in furnished worlds. The shipped one has not had this stage.
extends: completion-streets.yaml
seed: 12
initial_weights: runs/completion-streets/model.safetensors
widen: true
mixed_precision: true
completion:
  model:
    stages:
      - stride: 2
        widths: [32, 64, 96, 160]
        attention_stride: 8
        sees_depth: true
        plane_cells: [3, 8]
        propagation: {rounds: 4, non_local_edges: 0, diagonals: false}
      - widths: [16, 32, 48, 64]
        attention_stride: 8
        sees_depth: true
        propagation: {rounds: 2, non_local_edges: 0, diagonals: false}
  data: {furnished: true, size: [160, 208]}
schedule: {steps: 90000, learning_rate: 0.0012, decay_share: 0.9, weight_averaging: 0.998}
checkpoint_every: 200
validate_every: 1000
validation_batches: 16
