extends: full.yaml
novel_views:
  idesplat: {focused: false}
