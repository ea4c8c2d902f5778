# monocular.yaml for a GPU with one worker.
extends: ../monocular.yaml
monocular:
  data: {frames: 48}
replay: {uses: 16, gap: 20}
schedule: {steps: 40000, weight_averaging: 0.997}
checkpoint_every: 1000
validation_batches: 2
