# GBPN-1, on the half schedule of the paper's ablation. docs/training.md lists the switches.
extends: gbpn-nyu.yaml
completion:
  model:
    stages:
      - widths: [32, 64, 128, 256, 256, 256]
        attention_stride: 4
        propagation: {rounds: 5, non_local_edges: 3, non_local_steps: 4, diagonals: true, dynamic: true}
schedule: {steps: 150000, warmup_steps: 15000}
