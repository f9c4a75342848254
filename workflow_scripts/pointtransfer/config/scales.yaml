# A scale is the defaults that config.yaml overrides. docs/method.md gives paper's sources.

paper:
  generated: null
  seeds: [0, 1, 2]
  networks:  # these two are cheap, and the claims with the smallest effects rest on them
    pointnet: &many_seeds {seeds: [0, 1, 2, 3, 4, 5, 6, 7]}
    dgcnn: *many_seeds
  width: 1
  threads: 8
  pretrain: {points: 2048, epochs: 100, batch_size: 32, optimizer: adam, lr: 0.001, weight_decay: 0.000001}
  finetune: &transfer {points: 1024, epochs: 200, batch_size: 32, optimizer: sgd, lr: 0.001, weight_decay: 0.000001}
  probe: *transfer
  segment: {<<: *transfer, points: 4096, epochs: 100, batch_size: 24, rooms_a_batch: 24, voxel: 0.05}
  parts: {<<: *transfer, points: 2048, optimizer: adam}
  svm: {points: 1024}
  analysis: {points: 1024}
  strl_pointnet: &lars {points: 2048, epochs: 50, batch_size: 48, optimizer: lars, lr: 0.001, weight_decay: 0}
  strl_dgcnn: {<<: *lars, epochs: 100, batch_size: 32}
  strl_scenes: {<<: *lars, points: 4096, epochs: 100, batch_size: 28}
  strl_finetune: &recipe {<<: *transfer, epochs: 125, lr: 0.1, last_lr_share: 0.01, weight_decay: 0.0001, label_smoothing: 0.2}
  strl_segment: {<<: *recipe, points: 4096, epochs: 100}
  strl_votenet: {<<: *lars, points: 20000, epochs: 100, batch_size: 32}
  strl_pvrcnn: {<<: *lars, points: 4096, batch_size: 32, lr: 0.004}
  strl_indoor: {points: 20000, epochs: 180, batch_size: 8, optimizer: adam, lr: 0.001, lr_curve: steps, weight_decay: 0}
  strl_outdoor: &street
    <<: &cycle {optimizer: adamw, lr: 0.01, lr_curve: one_cycle, last_lr_share: 0.00001, weight_decay: 0.01, clip_norm: 10}
    points: 2048
    proposals: 128
    epochs: 80
    batch_size: 2
    voxel: 0.05
    ahead: 70.4
    aside: 40

demo:
  exhibits: [fig1, fig2, fig3, fig4, fig5, table1, table2, table3]
  generated:  # how many classes, and examples a class; or else rooms, scans, frames or drives
    shapenet: {classes: 22, train: 24, test: 6}
    modelnet40: {classes: 16, train: 14, test: 20}
    modelnet10: {classes: 10, train: 8, test: 15}
    scanobjectnn: {classes: 8, train: 28, test: 25}
    shapenet_seg: {classes: 8, train: 30, test: 15}
    procedural: {classes: 54, train: 12, test: 4}
    s3dis: {classes: 13, train: 10, test: 3}
    scannet: {train: 20, test: 4}
    oxford_pets: {classes: 10, train: 20, test: 20}
    sunrgbd: {train: 1500, test: 200}
    kitti: {train: 600, test: 200}
    kitti_raw: {train: 16, test: 1}
  width: 0.25
  networks:  # so that each learns, in about the same time
    pointmlp: {width: 0.125, points: 64}
    minkowski: {width: 0.125, points: 256}
    pct: {width: 0.125}
  further: {label_shares: [0.1, 0.25, 0.5], point_shares: [0.125, 0.25, 0.5]}
  voxel: 0.2
  threads: 1
  pretrain: &demo {points: 128, epochs: 26, batch_size: 32, optimizer: adam, lr: 0.006, weight_decay: 0.000001}
  finetune: {<<: *demo, epochs: 24, batch_size: 16}
  probe: {<<: *demo, epochs: 50, lr: 0.001, augmentations: none}
  protocols: {shots: [5, 10]}
  segment: {<<: *demo, epochs: 12, batch_size: 8, lr: 0.01, rooms_a_batch: 2, voxel: 0.15}
  parts: {<<: *demo, epochs: 24, batch_size: 16, lr: 0.01}
  svm: {points: 128}
  analysis: {points: 128}
  strl_pointnet: &demo_lars {<<: *lars, points: 128, epochs: 26, lr: 0.003}
  strl_dgcnn: {<<: *demo_lars, batch_size: 32}
  strl_scenes: {<<: *demo_lars, batch_size: 28}
  strl_finetune: {<<: *demo, epochs: 24, batch_size: 16, label_smoothing: 0.2}
  strl_segment: {<<: *demo, epochs: 12, batch_size: 8, lr: 0.01, label_smoothing: 0.2}
  strl_votenet: {<<: *demo_lars, points: 2048, epochs: 8, batch_size: 16}
  strl_pvrcnn: {<<: *demo_lars, points: 4096, epochs: 4, batch_size: 8}
  strl_indoor: {<<: *cycle, points: 2048, epochs: 14, batch_size: 8}
  strl_outdoor: {<<: *street, points: 512, proposals: 32, epochs: 3, ahead: 28.8, aside: 16}

smoke:
  generated:
    shapenet: &tiny {classes: 4, train: 5, test: 2}
    modelnet40: *tiny
    modelnet10: *tiny
    scanobjectnn: *tiny
    shapenet_seg: *tiny
    procedural: *tiny
    s3dis: {classes: 13, train: 10, test: 1}
    scannet: {train: 1, test: 1}
    oxford_pets: *tiny
    sunrgbd: {train: 10, test: 3}
    kitti: {train: 10, test: 3}
    kitti_raw: {train: 1, test: 1}
  width: 0.125
  networks: {pointmlp: {width: 0.0625}}
  further: {label_shares: [0.4], point_shares: [0.25], epoch_factors: [0.5], control_epoch_factors: [2]}
  threads: 1
  pretrain: &brief {points: 64, epochs: 2, batch_size: 8, optimizer: adam, lr: 0.003, weight_decay: 0.000001}
  finetune: *brief
  probe: *brief
  protocols: {ways: [2, 4], shots: [3], episodes: 5}
  segment: {<<: *brief, rooms_a_batch: 2, voxel: 0.2}
  parts: *brief
  svm: {points: 64}
  analysis: {points: 64}
  strl_pointnet: {<<: *lars, points: 64, epochs: 2}
  strl_dgcnn: &brief_lars {<<: *lars, points: 64, epochs: 2, batch_size: 8}
  strl_scenes: *brief_lars
  strl_finetune: &brief_recipe {<<: *recipe, points: 64, epochs: 2, batch_size: 8}
  strl_segment: *brief_recipe
  strl_votenet: *brief_lars
  strl_pvrcnn: {<<: *brief_lars, epochs: 1, batch_size: 3}
  strl_indoor: {<<: *brief, points: 256, batch_size: 5, lr_curve: steps}
  strl_outdoor: {<<: *street, points: 64, proposals: 4, epochs: 1, voxel: 0.2, ahead: 25.6, aside: 12.8}
