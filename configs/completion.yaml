# First stage of the shipped completion model, a small GBPN-2. completion-streets.yaml follows.
seed: 3
completion:
  model:
    largest_gap: 7
    keeps_measurements: true
    stages:
      - stride: 2
        widths: [24, 40, 64, 96]
        attention_stride: 16
        sees_depth: true
        plane_cells: [3, 8]
        propagation: {rounds: 4, non_local_edges: 0, diagonals: false}
      - widths: [16, 24, 40, 64]
        attention_stride: 8
        sees_depth: true
        propagation: {rounds: 2, non_local_edges: 0, diagonals: false}
  data: {frames: 3, size: [128, 160]}
  loss: relative
schedule: {steps: 5000, learning_rate: 0.004, decay_share: 0.85, weight_decay: 0.03}
