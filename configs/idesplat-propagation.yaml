# The full system: IDESplat with belief propagation, going on from the released RE10K weights.
# The new stage starts by changing nothing. This schedule is ours, and has never been run in full.
extends: idesplat-re10k.yaml
pretrained_parts: []
initial_weights: idesplat-re10k
novel_views:
  idesplat:
    propagation: {rounds: 3, non_local_edges: 3, non_local_steps: 2}
  data:
    sampler: {first_gaps: [45, 135]}
schedule:
  steps: 50000
  warmup_steps: 500
  learning_rate: 0.00002
  other_rates: {depth.vit.: 0.0000002, propagation.: 0.0004}
