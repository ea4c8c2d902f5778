# First stage of the shipped `lite`: the encoder and the first round alone. Matching needs many
# scenes, and a scene costs a third as much without the later rounds. lite.yaml follows.
seed: 1
reconstruction:
  model:
    encoder_widths: [16, 24, 48, 64, 96]
    rounds:
      - {layers: 2, key_width: 32, refiner_widths: [16, 24, 32], field_widths: [32, 48, 48, 64]}
  data:
    scenes: 2
    sizes: [[128, 128], [112, 160], [160, 160]]
schedule: {steps: 2500, learning_rate: 0.003, decay_share: 0.7}
