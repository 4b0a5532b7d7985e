# The SaE paper's recipe: the rate falls tenfold every 15 of 50 epochs. The crop and the flip are our choice.
epochs: 50
batch_size: 256
optimizer: sgd
learning_rate: 0.01
momentum: 0.9
nesterov: false
weight_decay: 0.0001
schedule: step
warmup: 0
step_every: 0.3
step_factor: 0.1
crop: resized
flip: true
