# Pre-train on the 30 classes of ModelNet40 outside ModelNet10, and transfer to those 10.
# Fewer points, narrower networks and short schedules bring it within reach of a laptop.
name: modelnet_transfer
scale: paper
seeds: [0]
datasets:
  ten_classes:
    subset_of: modelnet40
    classes: &ten [bathtub, bed, chair, desk, dresser, monitor, night_stand, sofa, table, toilet]
  other_thirty: {subset_of: modelnet40, exclude: *ten}
grid:
  source: other_thirty
  backbones: [pointnet, dgcnn]
  strategies: [scratch, supervised, supervised+normals, point_contrast]
  targets: [ten_classes]
  protocols: [svm, probe, finetune]
points: 256
width: 0.25
threads: 1
pretrain: {epochs: 10}
probe: {epochs: 10, optimizer: adam, lr: 0.01}
finetune: {epochs: 10, optimizer: adam, lr: 0.001}
