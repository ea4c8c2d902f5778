# Second stage of the shipped `lite`: everything, through the renderer. lite-photos.yaml follows.
seed: 2
initial_weights: runs/lite-matching/model.safetensors
reconstruction:
  model:
    encoder_widths: [16, 24, 48, 64, 96]
    rounds:
      - {layers: 2, key_width: 32, refiner_widths: [16, 24, 32], field_widths: [32, 48, 48, 64]}
      - layers: 2
        key_width: 16
        window: 6
        refiner_widths: []
        field_widths: [16, 24]
        propagation: {rounds: 1}
      - layers: 1
        key_width: 8
        window: 4
        refiner_widths: []
        field_widths: [16]
        fills: false
        propagation: {rounds: 1, non_local_edges: 0}
    head: {}
  data:
    scenes: 1
    sizes: [[128, 128], [128, 160], [160, 160]]
    targets: 1
    three_views: 0.08
    wide_bounds: 0.2
schedule: {steps: 2000, learning_rate: 0.002, decay_share: 0.85}
