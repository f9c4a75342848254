# The STRL authors' pre-trained DGCNN under a linear SVM, beside the same network untrained.
# Put their checkpoint (github.com/yichen928/STRL) in the folder that you run in, under this name.
name: strl_checkpoint
scale: paper
seeds: [0]
weights:
  strl_authors: {path: strl_dgcnn.ckpt, backbone: dgcnn_shapes_k40, up: y, label: STRL (released)}
grid:
  backbones: [dgcnn_shapes_k40]
  strategies: [strl_authors]
  targets: [modelnet40]
  protocols: [svm]
svm: {points: 1024}
