# Bottleneck networks up to SaE-ResNet-50 and SaE-ResNeXt-50. Cardinality 1 is plain squeeze-and-excitation.
family: sae-resnet
backbone: [resnet, resnext]
width: [16, 32, 48, 64]
stages:
  all:
    sae: [none, {cardinality: [1, 2, 4, 8], reduction: 32}]
  1: {blocks: {min: 1, max: 3}}
  2: {blocks: {min: 1, max: 4}}
  3: {blocks: {min: 1, max: 6}}
  4: {blocks: {min: 1, max: 3}}
