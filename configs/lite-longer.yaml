# Fifth stage of the shipped `lite`: the fourth again, with a rate that falls to zero.
extends: lite-furnished.yaml
seed: 13
initial_weights: runs/lite-furnished/model.safetensors
widen: false
schedule: {minutes: 80, learning_rate: 0.0008}
