# Fourth stage of the shipped completion model: the third again, for longer.
extends: completion-furnished.yaml
seed: 14
initial_weights: runs/completion-furnished/model.safetensors
schedule: {steps: 5400, minutes: null, learning_rate: 0.0014, decay_share: 0.8, weight_averaging: 0.997}
