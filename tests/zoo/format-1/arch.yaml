family: comnet
width: 1
stages:
  - {M: 2, N: 4, l: 3, lrc: pool, residual: true}
  - {M: 1, N: 4, l: 2, lrc: pool, residual: true}
  - {M: 1, N: 4, l: 2, lrc: pool, residual: true}
  - {M: 1, N: 4, l: 2, lrc: pool, residual: true}
