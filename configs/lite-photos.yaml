# Third stage of the shipped `lite`: larger pictures with real cameras' faults, and a floor on the
# Gaussians' size, which keeps surfaces whole when a viewer zooms in. Train lite.yaml first.
extends: lite.yaml
seed: 4
initial_weights: runs/lite/model.safetensors
reconstruction:
  model:
    head: {least_width: 0.36}
  data:
    sizes: [[128, 128], [128, 160], [160, 160], [160, 160], [208, 208]]
    faults: 0.6
schedule: {steps: 8400, learning_rate: 0.0014, decay_share: 0.8}
