# From about 1 ms on a CPU at 224 pixels up to CoMNet-B1, with SaE as an option.
family: comnet
width: [8, 16, 24, 32, 48, 64]
stages:
  all:
    M: [1, 2, 4]
    lrc: [none, stride, pool]
    residual: [true, false]
    sae: [none, {cardinality: 4, reduction: 32}]
  1: {N: [8, 16, 32], l: {min: 2, max: 3}}
  2: {N: [16, 32, 64], l: {min: 2, max: 4}}
  3: {N: [16, 32, 64, 128], l: {min: 2, max: 6}}
  4: {N: [32, 64, 128, 256], l: {min: 2, max: 3}}
