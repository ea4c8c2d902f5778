# Last stage of the shipped completion model, which adds streets. Train completion-start.yaml first.
extends: completion-start.yaml
seed: 5
initial_weights: runs/completion-start/model.safetensors
completion:
  data: {streets: 0.15}
schedule: {steps: 5000, learning_rate: 0.002, decay_share: 0.5}
