# The paper's ablation schedule, with every part on. The other files here each change one thing.
extends: ../idesplat-re10k.yaml
novel_views:
  data: {scenes: 8}
schedule: {steps: 20000, warmup_steps: 200}
