"""Neural networks: finding, loading and running them. Only a GPU needs PyTorch."""
