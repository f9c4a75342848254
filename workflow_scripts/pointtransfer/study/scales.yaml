# A scale is the defaults that config.yaml overrides. docs/method.md gives paper's sources.

paper:
  generated: null
  seeds: [0, 1, 2]
  width: 1
  threads: 8
  pretrain: {points: 2048, epochs: 100, batch_size: 32, optimizer: adam, lr: 0.001, weight_decay: 0.000001}
  finetune: &transfer {points: 1024, epochs: 200, batch_size: 32, optimizer: sgd, lr: 0.001, weight_decay: 0.000001}
  probe: *transfer
  segment: {<<: *transfer, points: 4096, epochs: 100, batch_size: 24, rooms_a_batch: 24, voxel: 0.05}
  svm: {points: 1024}
  analysis: {points: 1024}
  strl_pointnet: &lars {points: 2048, epochs: 50, batch_size: 48, optimizer: lars, lr: 0.001, weight_decay: 0}
  strl_dgcnn: {<<: *lars, epochs: 100, batch_size: 32}
  strl_scenes: {<<: *lars, points: 4096, epochs: 100, batch_size: 28}
  strl_finetune: &recipe {<<: *transfer, epochs: 125, lr: 0.1, last_lr_share: 0.01, weight_decay: 0.0001, label_smoothing: 0.2}
  strl_segment: {<<: *recipe, points: 4096, epochs: 100}

demo:
  exhibits: [fig1, fig2, fig3, fig4, fig5, table1, table2, table3]
  generated:  # how many classes, and examples a class; for s3dis, rooms; for scannet, scans
    shapenet: {classes: 22, train: 24, test: 6}
    modelnet40: {classes: 16, train: 14, test: 20}
    modelnet10: {classes: 10, train: 8, test: 15}
    scanobjectnn: {classes: 8, train: 28, test: 25}
    s3dis: {classes: 13, train: 10, test: 3}
    scannet: {train: 20, test: 4}
    oxford_pets: {classes: 10, train: 20, test: 20}
  width: 0.25
  networks:  # so that each learns, in about the same time
    pointmlp: {width: 0.125, points: 64}
    minkowski: {width: 0.125, points: 256}
    pct: {width: 0.125}
  voxel: 0.2
  threads: 1
  pretrain: &demo {points: 128, epochs: 26, batch_size: 32, optimizer: adam, lr: 0.006, weight_decay: 0.000001}
  finetune: {<<: *demo, epochs: 24, batch_size: 16}
  probe: {<<: *demo, epochs: 10, batch_size: 16, lr: 0.03}
  segment: {<<: *demo, epochs: 12, batch_size: 8, lr: 0.01, rooms_a_batch: 2, voxel: 0.15}
  svm: {points: 128}
  analysis: {points: 128}
  strl_pointnet: &demo_lars {<<: *lars, points: 128, epochs: 26, lr: 0.003}
  strl_dgcnn: {<<: *demo_lars, batch_size: 32}
  strl_scenes: {<<: *demo_lars, batch_size: 28}
  strl_finetune: {<<: *demo, epochs: 24, batch_size: 16, label_smoothing: 0.2}
  strl_segment: {<<: *demo, epochs: 12, batch_size: 8, lr: 0.01, label_smoothing: 0.2}

smoke:
  generated:
    shapenet: &tiny {classes: 4, train: 5, test: 2}
    modelnet40: *tiny
    modelnet10: *tiny
    scanobjectnn: *tiny
    s3dis: {classes: 13, train: 10, test: 1}
    scannet: {train: 1, test: 1}
    oxford_pets: *tiny
  width: 0.125
  networks: {pointmlp: {width: 0.0625}}
  threads: 1
  pretrain: &brief {points: 64, epochs: 2, batch_size: 8, optimizer: adam, lr: 0.003, weight_decay: 0.000001}
  finetune: *brief
  probe: *brief
  segment: {<<: *brief, rooms_a_batch: 2, voxel: 0.2}
  svm: {points: 64}
  analysis: {points: 64}
  strl_pointnet: {<<: *lars, points: 64, epochs: 2}
  strl_dgcnn: &brief_lars {<<: *lars, points: 64, epochs: 2, batch_size: 8}
  strl_scenes: *brief_lars
  strl_finetune: &brief_recipe {<<: *recipe, points: 64, epochs: 2, batch_size: 8}
  strl_segment: *brief_recipe
