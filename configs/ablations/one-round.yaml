extends: full.yaml
novel_views:
  idesplat: {rounds: 1}
