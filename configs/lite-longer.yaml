# Fifth stage of the shipped `lite`: the fourth again, with a rate that falls to zero.
extends: lite-furnished.yaml
seed: 13
initial_weights: runs/lite-furnished/model.safetensors
widen: false
schedule: {steps: 2600, learning_rate: 0.0008, decay_share: 0.8, weight_averaging: 0.995}
