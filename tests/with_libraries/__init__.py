"""These need PyTorch, Stable-Baselines3 or Keras, and skip without them. `.ci/run` installs them."""
