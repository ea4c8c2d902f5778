extends: full.yaml
novel_views:
  idesplat: {boosting: false}
