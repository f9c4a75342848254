# Pre-train on the 30 classes of ModelNet40 outside ModelNet10, and transfer to those 10.
name: transfer
scale: paper
seeds: [0, 1, 2]
exhibits: [grid, grid_gradients]
datasets:
  ten_classes:
    subset_of: modelnet40
    classes: &ten [bathtub, bed, chair, desk, dresser, monitor, night_stand, sofa, table, toilet]
  other_thirty: {subset_of: modelnet40, exclude: *ten}
grid:
  source: other_thirty
  strategies: [scratch, supervised, supervised+normals, point_contrast]
  targets: [ten_classes]
  protocols: [svm, probe, finetune]
points: 512
precision: bfloat16
threads: 1
networks:  # reduced; PointNet and DGCNN have their published width
  pointmlp: {width: 0.25, seeds: [0], epochs: {pretrain: 20, probe: 5, finetune: 15}}
  minkowski: {width: 0.5, seeds: [0], epochs: {pretrain: 10, probe: 5, finetune: 8}}
  pct: {width: 0.5, seeds: [0], epochs: {pretrain: 20, probe: 5, finetune: 15}}
pretrain: {epochs: 40}
probe: {epochs: 10, lr: 0.01}  # within noise of the best in ../rates
finetune: {epochs: 30, lr: 0.01}  # the best in ../rates_short
