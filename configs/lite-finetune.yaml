# Fine-tuning the shipped `lite` on your own captures: one folder for each under `root`, with
# frames in the order they were taken. For chunks, set `source: re10k` and drop the sampler.
novel_views:
  lite: lite
  data:
    source: captures
    root: data/captures
    scenes: 2
    sampler: {first_gaps: [2, 4], last_gaps: [2, 8], widening_steps: 1000, targets: 2}
  lpips_weight: 0
schedule: {steps: 2000, learning_rate: 0.0003}
