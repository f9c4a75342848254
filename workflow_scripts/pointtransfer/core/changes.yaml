# Each change to the numbers that a method gives, oldest first. Entries are only ever added.
# A result that was made before an entry, and that uses one of its methods, cannot be kept.
#
# - release: 1.2.0
#   methods: [backbone:pct, strategy:strl, protocol:probe, analysis:gradients, layout:s3dis]
#   what: A sentence that says what changed.
[]
