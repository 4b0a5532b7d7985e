# The default for a model that starts from trained weights.
epochs: 15
batch_size: 32
min_batches: 32      # on a small set, the batch shrinks until an epoch has so many
optimizer: adamw
learning_rate: 0.001
transformer_rate: 0.0035
weight_decay: 0.05
schedule: one-cycle
warmup: 0.15
label_smoothing: 0.1
frozen: 0.4          # the first layers stay as they are
crop: resized
smallest_crop: 0.35
crop_chance: 0.5
flip: auto
