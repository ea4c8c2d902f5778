# Last stage of the shipped `lite`: larger pictures with real cameras' faults. Train
# lite-matching.yaml and lite.yaml first.
extends: lite.yaml
seed: 4
initial_weights: runs/lite/model.safetensors
reconstruction:
  data:
    sizes: [[128, 128], [128, 160], [160, 160], [160, 160], [208, 208]]
    faults: 0.6
schedule: {steps: 4400, learning_rate: 0.0014, decay_share: 0.7}
