# Sixth stage of the shipped `lite`: the fifth again, on other scenes.
extends: lite-longer.yaml
seed: 15
initial_weights: runs/lite-longer/model.safetensors
schedule: {steps: 4000}
