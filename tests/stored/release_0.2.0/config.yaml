scale: smoke
name: old
width: 0.0625
points: 16
datasets: {own: {path: scans}}
grid:
  backbones: [pointnet]
  strategies: [supervised+normals]
  targets: [own]
  protocols: [svm, probe]
