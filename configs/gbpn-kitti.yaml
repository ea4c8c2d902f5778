# GBPN-2 at the paper's size, on KITTI.
extends: gbpn-nyu.yaml
completion:
  data: {source: kitti, root: data/kitti, frames: 8, size: [288, 1216]}
  alpha: 0.1
