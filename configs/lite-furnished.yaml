# Fourth stage of the shipped `lite`: a wider network that reasons about what one photo alone saw,
# in furnished worlds. It is sized for a GPU with seven workers.
extends: lite-photos.yaml
seed: 12
initial_weights: runs/lite-photos/model.safetensors
widen: true
mixed_precision: true
reconstruction:
  model:
    encoder_widths: [16, 32, 64, 96, 96]
    rounds:
      - layers: 2
        key_width: 32
        refiner_widths: [16, 32, 48]
        field_widths: [48, 64, 96, 128]
        reasons: true
      - layers: 2
        key_width: 16
        window: 6
        refiner_widths: []
        field_widths: [32, 48]
        propagation: {rounds: 1}
      - layers: 1
        key_width: 8
        window: 4
        refiner_widths: []
        field_widths: [16]
        fills: false
        propagation: {rounds: 1, non_local_edges: 0}
    head: {detail_width: 32}
  data:
    furnished: true
    scenes: 16
    targets: 2
    sizes: [[160, 160], [160, 208], [208, 208], [256, 256]]
replay: {uses: 4}
schedule: {steps: 20000, learning_rate: 0.0016, decay_share: 0.8, weight_averaging: 0.995}
checkpoint_every: 500
validate_every: 500
validation_batches: 2
