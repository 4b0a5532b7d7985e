# All these weights are under Apache-2.0. A search adds the input sizes, and leaves the transformers uncut.
family: timm
weights:
  - mobilenetv3_small_050.lamb_in1k
  - mobilenetv3_small_100.lamb_in1k
  - mobilenetv4_conv_small.e2400_r224_in1k
  - mobilenetv3_large_100.ra_in1k
  - efficientnet_b0.ra_in1k
  - resnet18.a1_in1k
  - resnet50.a1_in1k
  - vit_tiny_patch16_224.augreg_in21k_ft_in1k
  - vit_small_patch14_dinov2.lvd142m
cut: [0, 1, 2]
