# Fourth stage of the shipped `lite`: a wider network that reasons about what one photo alone saw,
# in furnished worlds. docs/models.md says at which step the shipped weights were taken.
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
  data: {furnished: true, scenes: 2}
schedule: {steps: 50000, learning_rate: 0.001, decay_share: 0.9, weight_averaging: 0.997}
validate_every: 500
validation_batches: 12
