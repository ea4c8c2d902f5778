# Seventh stage of `lite`, for a GPU with seven workers. Give it a time with --minutes.
extends: ../lite-sixth.yaml
seed: 14
initial_weights: runs/lite-sixth/model.safetensors
reconstruction:
  data:
    scenes: 16
    targets: 2
    sizes: [[160, 160], [160, 208], [208, 208], [256, 256]]
replay: {uses: 4}
schedule: {steps: 20000, learning_rate: 0.0016, decay_share: 0.8, weight_averaging: 0.995}
checkpoint_every: 500
validation_batches: 2
