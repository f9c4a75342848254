# Each change to the numbers that a method gives, oldest first. Entries are only ever added.
# A result that was made before an entry, and that uses one of its methods, cannot be kept.
# `a & b` names the results that use both. The kinds are backbone, strategy, protocol, analysis,
# layout (of real data) and stand_in.
- release: 0.3.0
  methods: [layout:shapenet_meshes, layout:shapenet_hdf5, layout:shapenet55]
  what: Each ShapeNet model now has one label.
