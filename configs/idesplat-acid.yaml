# IDESplat on ACID.
extends: idesplat-re10k.yaml
novel_views:
  data: {source: acid, root: data/acid}
