# Third stage of the shipped completion model: furnished worlds, with shadows.
extends: completion-streets.yaml
seed: 12
initial_weights: runs/completion-streets/model.safetensors
completion:
  data: {furnished: true, size: [160, 208]}
schedule: {steps: 90000, minutes: 66, learning_rate: 0.0012, decay_share: 0.9, weight_averaging: 0.995}
checkpoint_every: 200
validate_every: 1000
validation_batches: 16
