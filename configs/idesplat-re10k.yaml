# IDESplat on RE10K, for 8 GPUs with 2 scenes each. The rates are the paper's. The authors'
# released configuration has a quarter of each, and which pair trained their weights is unknown.
pretrained_parts: [data/depth_anything_v2_vits.pth, data/gmflow-scale1-things-e9887eda.pth]
novel_views:
  idesplat: {factor: 4}
  data: {source: re10k, root: data/re10k, scenes: 16}
  lpips_weight: 0.05
schedule:
  optimiser: adamw
  steps: 300000
  learning_rate: 0.0002
  other_rates: {depth.vit.: 0.000002}
  one_cycle: true
  warmup_steps: 3000
  weight_decay: 0.01
  gradient_clip: 0.5
checkpoint_every: 1000
