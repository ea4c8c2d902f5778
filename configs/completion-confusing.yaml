# A further stage for the shipped completion model: frames in which not every edge is one of depth.
extends: completion-longer.yaml
seed: 15
initial_weights: completion
completion:
  data: {confusing: true}
schedule: {steps: 3600}
