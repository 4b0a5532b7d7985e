# Every value that the paper's Tables 1 to 3 use, in any combination. It holds all the CoMNet presets.
family: comnet
width: 64
stages:
  all:
    M: [1, 4, 5, 6]
    lrc: [none, stride, pool]
    residual: [true, false]
  1: {N: [16, 32, 48, 64], l: [3, 4]}
  2: {N: [32, 64, 80, 96, 128], l: [4, 5]}
  3: {N: [64, 128, 144, 160, 256], l: [6, 12, 20], M: [1, 4, 5, 6, 12, 16]}
  4: {N: [128, 256, 272, 288, 512], l: [3, 4, 5]}
