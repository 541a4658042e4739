repo:
  namespace: ggpcm
