# docs/configuration.md lists every key. On the command line: --config 'pretrain={epochs: 3}'

scale: demo                  # demo and smoke: generated shapes, narrow networks. paper: the real thing

# name: parts                # results go to results/parts/; default: the scale's name
# seeds: [0, 1, 2]
# exhibits: [grid]           # fig1 to fig10, table1 to table7, ...; or main, strl, all
# backbones: [pointnet, dgcnn, pointmlp, minkowski, pct]

# datasets:
#   parts: {path: ~/scans/parts, up: z}
#   furniture: {path: ~/ModelNet40, classes: [chair, table]}   # or exclude: [...]
#   scanobjectnn: {licence_accepted: true}

# grid:
#   source: furniture
#   backbones: [pointnet, dgcnn]
#   strategies: [scratch, supervised, point_contrast, supervised+normals]
#   targets: [parts]
#   protocols: [svm, probe, finetune]

# score_on: validation       # while you choose settings; the default is test

# slurm: {account: my-lab, gpu_partition: gpu, cpu_partition: cpu, most_hours: 24}

# engines: {neighbours: torch_cluster, sparse: minkowski_engine, normals: open3d}

# These override the scale.
# points: 512
# pretrain: {epochs: 20}
# finetune: {epochs: 30, optimizer: adam, lr: 0.001}
