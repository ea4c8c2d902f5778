# Second stage of the shipped completion model, which adds streets. Train completion.yaml first.
extends: completion.yaml
seed: 5
initial_weights: runs/completion/model.safetensors
completion:
  data: {streets: 0.15}
schedule: {steps: 7000, learning_rate: 0.002, decay_share: 0.8}
