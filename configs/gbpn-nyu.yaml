# GBPN-2 at the paper's size, on NYUv2. The paper trains on four GPUs. Its summary gives no batch
# size, peak rate or averaging decay, so those three are ours.
completion:
  model:
    rays: true
    stages:
      - widths: [32, 64, 128, 256, 256, 256]
        propagation: {rounds: 5, non_local_edges: 3, non_local_steps: 4}
      - widths: [32, 64, 128, 256, 256, 256]
        propagation: {rounds: 8, non_local_edges: 3, non_local_steps: 4}
  data: {source: nyu, root: data/nyu, frames: 16, size: [228, 304], points: 500}
  loss: probabilistic
  alpha: 1
schedule:
  optimiser: adamw
  steps: 300000
  learning_rate: 0.001
  one_cycle: true
  warmup_steps: 30000
  weight_decay: 0.05
  gradient_clip: 0.1
  weight_averaging: 0.9995
checkpoint_every: 1000
