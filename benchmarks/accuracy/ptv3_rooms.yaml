# A narrow Point Transformer V3 from scratch on real ScanNet scans, beside a probe of the untrained one.
# Set datasets.rooms.path to a folder whose train and test folders share no room. It fits on all of
# train, so no room is split. With `score_on: validation`, also give each room's scans a `group`.
name: ptv3_rooms
scale: paper
seeds: [0]
datasets:
  rooms: {path: rooms, exclude: ["0"]}
grid:
  backbones: [ptv3]
  strategies: [scratch]
  targets: [rooms]
  protocols: [probe, finetune]
threads: 1
width: 0.25
segment:
  voxel: 0.1
  rooms_a_batch: 2
  epochs: 60
  optimizer: adamw
  lr: 0.003
  weight_decay: 0.05
  decay_weights_only: true
  warmup_share: 0.05
  augment: true
  balance: 0.5
